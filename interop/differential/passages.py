"""Random thoughts and answers, made of text that is awkward to split and to count."""

import json
from random import Random

OPEN, CLOSE, CALL_OPEN, CALL_CLOSE = "<think>", "</think>", "<tool_call>", "</tool_call>"
CUT = "<|cut|>"  # has the scripted model end a token there

PROSE = [
    "Okay, let me work through this step by step.", "Wait, that can't be right.", "So 17 * 23 = 391.", "Hmm...",
    "Observation: the list is already sorted.", "If x < 3 and y > 2 then x <= y.", 'She said "no" \\ twice.',
    "\\boxed{\\frac{1}{2}}", "1. First\n2. Second", "| a | b |\n|---|---|\n| 1 | 2 |", "\tindented\r\nline", "END",
    "首先，我们需要理解这个问题。", "答案是四十二。", "まず問題を整理しましょう。",
    "먼저 문제를 살펴봅시다.", "𠮷野家の𩸽",
    "Сначала проверим условие.", "Die Größe ändert sich nicht.", "لنفكر في المسألة أولاً.", "पहले समस्या को समझते हैं।",
    "ลองคิดดูก่อน", "Hãy suy nghĩ từng bước.", "ሰላም ለዓለም", "∀x ∈ ℝ: x² ≥ 0",
    "🦩", "Done ✅🎉", "👨‍👩‍👧‍👦 🇩🇪", "🫠🧑🏽‍🔬",
    "```python\ndef f(x):\n    return x < 1\n```", '<div class="a"></div>', "data: [DONE]", "a\u2028b\u00a0c",
]  # fmt: skip
NEAR_MARKERS = ["</thinking>", "</th>", "<thinker>", "a <", "</think", "<tool>", "`<think>` opens it", "think>"]
QUOTED_MARKERS = [
    "Strip `</think>` from the reply.",
    '```js\ns.split("</think>")[1]\n```',
    "re.sub(r'<think>.*?</think>', '', s)",
    f"It ends at </{CUT}think>.",
]
SECRETS = [" walnut", " giraffe", " volcano", " trumpet"]  # only ever in a thought, so that a leak shows
CITIES = ["Paris", "São Paulo", "東京"]


def passage(rng: Random, rare_parts: list[str], most_parts: int) -> str:
    parts = [rng.choice(rare_parts if rng.random() < 0.12 else PROSE) for _ in range(rng.randint(1, most_parts))]
    return "".join(part + rng.choice([" ", " ", "\n", "\n\n", ""]) for part in parts[:-1]) + parts[-1]


def thought(rng: Random) -> str:
    if rng.random() < 0.06:
        return ""
    first = passage(rng, NEAR_MARKERS, 2).removesuffix("</think")
    return first + rng.choice(SECRETS) + rng.choice(["", ". " + passage(rng, NEAR_MARKERS, 3)])


def thought_with_tool_opener(rng: Random) -> str:
    """Returns a thought that mentions a call's markup or drafts a whole call, and then goes on."""
    mention, draft = f" the {CALL_OPEN} tag is", "\n" + call("near" + rng.choice(SECRETS)) + "\nNo, not"
    return thought(rng) + rng.choice([mention, draft]) + rng.choice(SECRETS) + "."


def call(city: str) -> str:
    body = json.dumps({"name": "get_weather", "arguments": {"city": city}}, ensure_ascii=False)
    return f"{CALL_OPEN}\n{body}\n{CALL_CLOSE}"


def calls(rng: Random) -> str:
    return "\n".join(map(call, rng.sample(CITIES, rng.choice([1, 1, 2]))))


def json_answer(rng: Random) -> str:
    return json.dumps({"city": rng.choice(CITIES)}, ensure_ascii=False)


def answer(rng: Random, tools: bool) -> str:
    if tools and rng.random() < 0.8:
        return rng.choice(["", "", "Let me check.\n"]) + calls(rng)
    return "" if rng.random() < 0.04 else passage(rng, NEAR_MARKERS + QUOTED_MARKERS * 2, 3)
