"""Decides what the scripted model writes, from the text of its prompt."""

import re
from dataclasses import dataclass

OPEN, CLOSE = "<think>", "</think>"
NEXT_CHOICE, TOKEN_BREAK, ANSWER = "<|next|>", "<|cut|>", "<|answer|>"

THOUGHT = "Two plus two is four."
TOOL_CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris"}}\n</tool_call>'

# Each reply is a thought and an answer.
REPLIES = {
    "plain": (THOUGHT, "The answer is 4."),
    "json": (THOUGHT, '{"answer": 4}'),
    "tool": ("I need the weather.", TOOL_CALL),
    "unicode": ("Größe 思考 🦩 done.", "答案 🦩 is 4."),
    # 32,000 tokens with the opener and the end-of-sequence token.
    "long": ("so" + " on" * 31_987, "The answer is 4."),
}

OPTION = re.compile(r"(step=[1-9]\d*(?:,[1-9]\d*)*|delay=\d+|fail=\d+)(?: |\Z)")
USER_TURN = re.compile(r"(?:<\|im_start\|>user\n(?!<tool_response>)|\[INST])(.*?)(?:<\|im_end\|>|\[/INST])", re.DOTALL)
TURN, DONE = "<|turn|>", "<|done|>"
ASSISTANT = "<|im_start|>assistant\n"


@dataclass(frozen=True)
class Script:
    pieces: list[str]  # tokenized one by one
    steps: list[int]  # tokens in each engine step, repeating
    delay: float  # seconds before each step
    fail_after: int | None  # tokens before an engine error


def read_script(prompt: str, choice: int) -> Script:
    """Reads the last user message of a ChatML or Mistral prompt; any other prompt is itself the message."""
    turns = USER_TURN.findall(prompt)
    message = turns[-1] if turns else prompt
    written = prompt.rpartition(ASSISTANT)[2] if turns else ""

    if TURN in prompt and DONE in prompt.partition(TURN)[2]:
        message = current_turn(prompt)

    options = {"step": "1", "delay": "0" if message.endswith("long") else "2"}
    while match := OPTION.match(message):
        name, value = match[1].split("=")
        options[name] = value
        message = message[match.end() :]

    kind, colon, rest = message.partition(":")
    variants = rest.split(NEXT_CHOICE)
    text = variants[choice % len(variants)]
    if colon and kind == "think":
        thought, _, answer = text.partition(ANSWER)
        text = remainder(thought, answer, written)
    elif not (colon and kind == "say"):
        if message == "tool" and "<tool_response>" in prompt.rpartition("<|im_start|>user\n")[2]:
            message = "plain"
        text = remainder(*REPLIES.get(message, REPLIES["plain"]), written)

    return Script(
        pieces=text.split(TOKEN_BREAK),
        steps=[int(step) for step in options["step"].split(",")],
        delay=int(options["delay"]) / 1000,
        fail_after=int(options["fail"]) if "fail" in options else None,
    )


def current_turn(prompt: str) -> str:
    """Picks from a script of several turns. It may be in any message, as agents put text of their own around a task."""
    script, _, later = prompt.partition(TURN)[2].partition(DONE)
    turns = script.split(TURN)
    return turns[min(later.count(ASSISTANT), len(turns)) - 1]


def remainder(thought: str, answer: str, written: str) -> str:
    """Returns the part of a reply that follows what the prompt has already written of it."""
    if CLOSE in written:
        after = written.rpartition(CLOSE)[2]
        return answer.removeprefix(after.lstrip("\n")) if after else "\n\n" + answer
    whole = f"{OPEN}\n{thought}\n{CLOSE}\n\n{answer}"
    if whole.startswith(written):
        return whole.removeprefix(written)
    if OPEN in written:
        return whole.removeprefix(f"{OPEN}\n")
    return answer.removeprefix(written)
