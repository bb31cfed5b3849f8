"""Writes the corpus that stages/loop_guard/README.md describes, as JSON lines."""

import argparse
import hashlib
import itertools
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from sources import Text, local, traces

SHORTEST = 2000  # characters; a shorter text could hardly be taken for a loop
LONGEST_PERIOD = 300  # tokens
LOOP_TOKENS = 3000  # how far a loop is followed


def exact_loop(text: str) -> tuple[int, int] | None:
    """Returns the start and period of the longest run of three or more exact copies that ends the text."""
    backwards, best = text[:-20][::-1], None
    for match in itertools.islice(re.finditer(f"(?={re.escape(backwards[:50])})", backwards), 1, 200):
        period = length = match.start()
        if best and period <= (len(backwards) - best[0]) - best[1]:
            continue  # within the run that was found, so it ends where that does
        while length < len(backwards) and backwards[length] == backwards[length - period]:
            length += 1
        if length >= 3 * period and (best is None or len(backwards) - length < best[0]):
            best = (len(backwards) - length, period)
    return best


def is_grid(copy: str) -> bool:
    """Tells whether a loop could be an honest grid: of pictographs, or of zeros and one other number."""
    numbers = {number.lstrip("0") for number in re.findall(r"\d+", copy)} - {""}
    has_cells = re.search(r"\d\D|\D\d|[\u2500-\u2fff\U00010000-\U0010ffff]", copy)
    return bool(has_cells) and len(numbers) <= 1 and not re.search(r"[^\W\d]", copy)


def made_loops(thought: str, tokenizer: Tokenizer, rng: random.Random) -> Iterator[tuple[str, str, int]]:
    """Repeats a passage of a real thought in three ways. Yields the kind, the text and the loop's start."""
    start = thought.find(" ", rng.randrange(len(thought) // 2)) + 1
    ends = [end for _, end in tokenizer.encode(thought[start : start + 2000]).offsets]
    period = min(rng.choice([15, 30, 60, 120, 200, LONGEST_PERIOD]), len(ends))
    before, passage = thought[:start], thought[start : start + ends[period - 1]].strip() + "\n"
    rounds = range(1, LOOP_TOKENS // period)
    yield "made loops, exact", before + passage * len(rounds), start
    yield "made loops, with a counter", before + "".join(f"Attempt {i}: {passage}" for i in rounds), start

    pieces = re.split(r"([A-Za-z]+)", passage)
    slots, words = range(1, len(pieces), 2), re.findall(r"[a-z]+", thought)
    if slots and words:
        varying = rng.sample(slots, min(1 + len(slots) // 30, 5))
        copies = (
            "".join(rng.choice(words) if i in varying else piece for i, piece in enumerate(pieces)) for _ in rounds
        )
        yield "made loops, with words that vary", before + "".join(copies), start


def label(source: Text, tokenizer: Tokenizer) -> Iterator[dict[str, Any]]:
    def loop(kind: str, text: str, start: int) -> dict[str, Any]:
        """Adds the byte at which each hundredth token of the loop ends."""
        ends = [start + end for _, end in tokenizer.encode(text[start : start + 20 * LOOP_TOKENS]).offsets]
        marks = [len(text[:end].encode()) for end in ends[99:LOOP_TOKENS:100]]
        return {"kind": kind, "text": text, "marks": marks}

    text = source.text
    if source.ended:
        yield {"kind": source.kind, "text": text}
        rng = random.Random(text)
        if source.kind == "thoughts" and rng.random() < 0.2:
            yield from itertools.starmap(loop, made_loops(text, tokenizer, rng))
    elif found := exact_loop(text):
        start, period = found
        kind, copy = "real loops", text[start : start + period]
        if is_grid(copy):
            kind += ", like a grid"
        elif len(tokenizer.encode(copy)) > LONGEST_PERIOD:
            kind += ", with a longer period"
        row = loop(kind, text, start)
        if len(row["marks"]) >= 10:
            yield row
    elif len(text) > 10 * SHORTEST:
        yield {"kind": "cut off, with no exact loop at the end", "text": text}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", help="Qwen3's tokenizer.json")
    parser.add_argument("clones", type=Path, help="the folder that holds the four repositories")
    parser.add_argument("folders", type=Path, nargs="*", help="of source code and documents")
    args = parser.parse_args()
    tokenizer, seen = Tokenizer.from_file(args.tokenizer), set()
    for source in itertools.chain(traces(args.clones), *map(local, args.folders)):
        source.text = source.text.encode(errors="replace").decode()  # JSON can hold half a character
        digest = hashlib.sha256(source.text.encode()).digest()
        if len(source.text) < SHORTEST or digest in seen:
            continue
        seen.add(digest)
        half = "tuning" if hashlib.sha256(source.topic.encode()).digest()[0] % 2 else "held out"
        for row in label(source, tokenizer):
            print(json.dumps({"half": half, "topic": source.topic[:80], **row}))


if __name__ == "__main__":
    main()
