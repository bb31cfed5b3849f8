"""Holds one reply against the truth."""

import json
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from oracle import Truth
from passages import SECRETS
from replies import Call, Choice, Reply

CALL_MARKUP = re.compile(r'<tool_call>\s*\{"name": "(\w+)", "arguments": (\{[^{}]*\})\}\s*</tool_call>')
HALF_CHARACTER = "\ufffd"


class Fault(StrEnum):
    SPLIT = "split"
    MODES_DIFFER = "stream differs from whole"
    LEAK = "leak"
    COUNT = "exact count"
    NO_COUNT = "no count"
    LIMIT = "limit"
    STOP_REASON = "stop reason"
    USAGE = "usage"
    REQUEST = "request"
    ERROR = "error"


Finding = tuple[Fault, str]


class Answer(NamedTuple):
    """Text and calls in one form, whether or not a tool parser took the calls out of the text."""

    text: str
    calls: list[tuple[str, object]]


def answer_of(text: str, parsed: Iterable[Call], loose: bool) -> Answer:
    calls = [*(Call(*found) for found in CALL_MARKUP.findall(text)), *parsed]
    rest = comparable(CALL_MARKUP.sub("", text), loose or bool(calls))
    return Answer(rest, [(call.name, decoded(call.arguments)) for call in calls])


def decoded(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def comparable(text: str, loose: bool) -> str:
    """A loose comparison is for text that a server's parser split, which keeps or drops whitespace in its own way."""
    text = text.rstrip(HALF_CHARACTER)  # servers differ on a character that is cut short
    return text.strip() if loose else text


def lacks_last_token(got: str, want: str) -> bool:
    """A server may drop all the text of a last token that ends in half a character."""
    got, want = got.strip(), want.strip()
    return want.endswith(HALF_CHARACTER) and want.startswith(got) and not re.search("[!-~]", want[len(got) :])


def split_faults(choice: Choice, reasoning: str, answer: str, hidden: bool, loose: bool) -> Iterator[Finding]:
    got_thought, want_thought = (comparable(text, loose).rstrip("\r\n") for text in (choice.reasoning, reasoning))
    if not hidden and got_thought != want_thought and not lacks_last_token(got_thought, reasoning):
        yield Fault.SPLIT, f"reasoning {choice.reasoning!r} for {reasoning!r}"
    got, want = answer_of(choice.answer, choice.calls.values(), loose), answer_of(answer, [], loose)
    if got != want and not (got.calls == want.calls and lacks_last_token(got.text, answer)):
        yield Fault.SPLIT, f"{got} for {want}"


def has_secret(choice: Choice) -> bool:
    return is_secret(choice.answer) or any(is_secret(call.arguments) for call in choice.calls.values())


def is_secret(text: str) -> bool:
    return any(secret.strip() in text for secret in SECRETS)


def leaks(choice: Choice, raw: str, truth: Truth) -> Iterator[Finding]:
    words = [token.decode(errors="ignore").strip() for token in truth.answer_tokens]
    shown = [token.strip() for token in choice.logprobs if token.isascii() and token.strip().isalnum()]
    if choice.reasoning or has_secret(choice) or any(secret in raw for secret in SECRETS):
        yield Fault.LEAK, "the text of the reasoning"
    elif not is_subsequence(choice.ids, truth.answer_ids):
        yield Fault.LEAK, f"ids {choice.ids} for {truth.answer_ids}"
    elif not is_subsequence(shown, words):
        yield Fault.LEAK, f"logprobs of {choice.logprobs} for {words}"


def is_subsequence(part: Iterable[object], whole: Iterable[object]) -> bool:
    rest = iter(whole)
    return all(item in rest for item in part)


def count_faults(reply: Reply, truths: list[Truth]) -> Iterator[Finding]:
    least = sum(truth.least_count for truth in truths)
    most = sum(len(truth.reasoning_tokens) for truth in truths)
    running = reply.choices[0].running_counts if len(truths) == 1 else []
    if reply.count is None:
        yield Fault.NO_COUNT, f"none for {least}"
    elif reply.estimated:
        return
    elif not least <= reply.count <= most:
        yield Fault.COUNT, f"{reply.count} for {least}"
    elif running and (running != sorted(running) or running[-1] > most):
        yield Fault.COUNT, f"running counts {running} for {least}"
