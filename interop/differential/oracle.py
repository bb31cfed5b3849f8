"""Works out the right result from the generated token ids, by the rules of docs/formats.md and docs/counting.md."""

import itertools
import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from case import Case
from chat import Json
from passages import CALL_OPEN, CLOSE, OPEN
from vocabulary import Vocabulary


class End(Enum):
    NATURAL = auto()
    STOP_STRING = auto()
    LIMIT = auto()


@dataclass(frozen=True)
class Truth:
    reasoning: str
    answer: str
    reasoning_tokens: list[bytes]
    least_count: int  # a stop inside a step of several tokens leaves it open how many of those were generated
    answer_ids: list[int]
    answer_tokens: list[bytes]
    end: End
    stopped_in_thought: bool  # a stop string began before the answer
    totals: range  # how many tokens the usage may have; an engine runs on until it hears of a stop
    could_be_a_cut_thought: bool  # the token limit ended it, and no closer shows what it was


class Layout(NamedTuple):
    """Byte offsets into a reply. All are 0 if it has no block."""

    reasoning_start: int
    reasoning_end: int
    answer_start: int


def layout_of(text: bytes, inside: bool, tools: bool) -> Layout:
    opener = re.match(rb"\s*<think>", text)
    if not opener and not inside:
        return Layout(0, 0, 0)
    start = opener.end() if opener else 0
    if closers := re.compile(rb"(</think>)+").search(text, start):
        return Layout(start, *closers.span())
    # A tool opener ends only a block that never closes.
    if tools and (call := text.find(CALL_OPEN.encode(), start)) >= 0:
        return Layout(start, call, call)
    return Layout(start, len(text), len(text))


def split_text(text: bytes, inside: bool, tools: bool) -> tuple[str, str]:
    """Returns the reasoning and the answer, without the line breaks around the markers."""
    start, end, rest = layout_of(text, inside, tools)
    reasoning, answer = text[start:end].decode(errors="replace"), text[rest:].decode(errors="replace")
    return reasoning.strip("\r\n"), answer.lstrip("\r\n") if rest else answer


def starts_inside(generation: Json, case: Case) -> bool:
    return generation["prompt"].rstrip("\n").endswith(OPEN) and case.shape != "forced"


def truth_of(generation: Json, case: Case, vocabulary: Vocabulary, total: int | None, answer_stop: bool) -> Truth:
    """total is the reply's own, if it has one choice. It says how far a stopped engine's tokens were taken."""
    ids = generation["token_ids"]
    tokens = [vocabulary[token] for token in ids]
    offsets = [0, *itertools.accumulate(map(len, tokens))]
    text, inside = b"".join(tokens), starts_inside(generation, case)
    start, end, rest = layout_of(text, inside, case.tools)

    shown, least, most = text, len(ids), len(ids)
    stop = (case.stop or "").encode()
    ending, totals = End.LIMIT if generation["end"] == "length" else End.NATURAL, range(len(ids), len(ids) + 1)
    stopped_at = find_stop(text, stop, rest if answer_stop and case.stop != CLOSE else 0) if stop else -1
    if stopped_at >= 0:
        shown = text[:stopped_at]
        least = next(n for n, offset in enumerate(offsets) if offset >= stopped_at + len(stop))
        most = next(n for n in itertools.accumulate(itertools.cycle(case.steps)) if n >= least)
        ending, totals = End.STOP_STRING, range(least, len(ids) + 1)
        if total and total >= least:
            least = most = total

    def tokens_between(low: int, high: int, limit: int) -> list[int]:
        """A token belongs where its first byte falls."""
        return [n for n in range(min(limit, len(ids))) if low <= offsets[n] < high]

    reasoning, answer = split_text(shown, inside, case.tools)
    answering = tokens_between(rest, len(text) + 1, len(ids))
    return Truth(
        reasoning=reasoning,
        answer=answer,
        reasoning_tokens=[tokens[n] for n in tokens_between(start, end, most)],
        least_count=len(tokens_between(start, end, least)),
        answer_ids=[ids[n] for n in answering],
        answer_tokens=[tokens[n] for n in answering],
        end=ending,
        stopped_in_thought=0 <= stopped_at < rest,
        totals=totals,
        could_be_a_cut_thought=ending == End.LIMIT and CLOSE.encode() not in text,
    )


def find_stop(text: bytes, stop: bytes, answer_start: int) -> int:
    """Looks from answer_start on. The line breaks after a closer are not part of the answer."""
    searched = text[answer_start:].lstrip(b"\r\n") if answer_start else text
    return text.find(stop, len(text) - len(searched))


def continued(first: Truth, second: Truth, second_prompt: str, budget: int) -> Truth | None:
    """Joins a generation that the proxy ended at a budget with its continuation.

    Returns None unless the reasoning in the second prompt is what the first generated, up to the budget at least.
    """
    kept = second_prompt.rpartition("<|im_start|>assistant\n" + OPEN)[2].rpartition(CLOSE)[0].strip()
    # There an empty thought is "...", and a marker that the thought quotes has a space in it.
    kept = "" if kept == "..." else kept.replace("< think>", OPEN).replace("< /think>", CLOSE)
    # A detokenizer may still have held back text that ends in half a character.
    kept_and_held = re.compile(re.escape(kept) + r"(\s*[^\x00-\x7f][\s\x80-\U0010ffff]*)?")
    counts = [
        n
        for n in range(budget, first.least_count + 1)
        if kept_and_held.fullmatch(b"".join(first.reasoning_tokens[:n]).decode(errors="replace").strip())
    ]
    if not counts:
        return None
    return replace(
        second,
        reasoning=kept,
        least_count=counts[0],
        reasoning_tokens=first.reasoning_tokens[: counts[-1]],
        totals=range(counts[0] + second.totals[0], first.totals[-1] + second.totals[-1] + 1),
    )
