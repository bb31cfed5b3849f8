"""The texts on which the two tokenizers are compared."""

import random
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

SAMPLES = {
    "prose": [
        "Okay, let's see. I'd say they've won; WE'LL know by 5 o'clock, won't we?",
        "“Quoted” — and… ‘dashed’ (see §2.1, e.g. https://example.com/a_b?c=d&e=f).",
        "Größe, naïve, İstanbul, cafe\u0301, A\u030a, \u212b, it'ſ, ﬁn, Việt, Vie\u0323\u0302t",
        "Привет, мир. Γειά σου. مَرْحَبًا بالعالم. שָׁלוֹם. नमस्ते क़िला। สวัสดีครับ",
        r"\frac{-b \pm \sqrt{b^2-4ac}}{2a} ≤ ∑ᵢ xᵢ² → ∞",
    ],
    "code": [
        'def f(x: int) -> str:\n    if x >= 0x1F:\r\n\t\treturn f"{x!r:>8}"  # done\n\n\n',
        '{"a":[1,2.5e-3,null],"b":"\\u003c"}</div><!-- x -->&&||=>::',
    ],
    "cjk": [
        "首先，我们需要计算2025年的GDP增长率。答案是：５．２％！",
        "こんにちは、世界。カタカナとﾊﾝｶｸ、か\u3099、々〆ー・",
        "안녕하세요 \u1112\u1161\u11ab 𠮷野家 \uf900 龥龦",
    ],
    "emoji": ["ok👍🏽 👨‍👩‍👧‍👦🇯🇵 ❤️‍🔥 1️⃣ ☺︎ 🫠!\n", "🏴\U000e0067\U000e0062\U000e007f😀😀 a😀b"],
    "digits": ["1 12 123 1234 1234567890 3.14159 1,000,000 -0.5e10", "٠١٢٣٤ १२३४ ½⅓ Ⅻ ①②③④ x2y34"],
    "whitespace": [
        "",
        " ",
        "a  b   c\t\td \n \n  e\r\n\r\n f \n",
        "a\u00a0\u00a0b\u3000\u3000c\u2028\u2029\x85\x0b\x0c\x1c\u200b\u180e\ufeff\x00 ",
    ],
    "added": [
        "<think>\nTwo plus two.\n</think>\n\nFour.<|im_end|>",
        " </think> </think></think>\u0338 </think <</think>> <tool_call>",
        "<｜begin▁of▁sentence｜><｜User｜>hi <｜Assistant｜> ▁a<｜end▁of▁sentence｜>",
    ],
}

EMOJI_BLOCKS = [range(0x2600, 0x27C0), range(0x1F300, 0x1F700), range(0x1F900, 0x1FA00), range(0x1FA70, 0x1FB00)]


def texts() -> Iterator[tuple[str, str]]:
    """Yield each text with its kind."""
    for kind, samples in SAMPLES.items():
        for sample in samples:
            yield kind, sample

    for kind, pattern in ("prose", "docs/**/*.md"), ("code", "sse/*.go"), ("code", "interop/**/*.py"):
        for path in sorted(ROOT.glob(pattern)):
            yield kind, path.read_text(encoding="utf-8")

    for block in EMOJI_BLOCKS:
        for emoji in map(chr, block):
            yield "emoji", f"a {emoji}{emoji}b{emoji}.\n"

    for char in " \n\ta7=好😀":
        for length in range(1, 140):
            yield "run", char * length + "x"

    # Slices of the samples meet at boundaries that no sample has.
    rng = random.Random(1)
    pool = [sample for samples in SAMPLES.values() for sample in samples if sample]
    for _ in range(5000):
        parts = []
        for sample in rng.choices(pool, k=rng.randint(2, 8)):
            start = rng.randrange(len(sample))
            parts.append(sample[start : start + rng.randint(1, 12)])
        yield "mixed", "".join(parts)


def long_runs() -> Iterator[tuple[str, str]]:
    """Yield about 1 MB of one character, as a model writes when it is stuck."""
    for char in " \na7好":
        yield "long run", char * (1_000_000 // len(char.encode()))
