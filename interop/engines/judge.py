"""Holds a reply against the truth, and against the server's own reply to the same request."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from cases import Case
from chat import Choice, Reply, ask, streamed
from engines import Engine
from truth import Truth, truth_of

# What the proxy may put into a reply where the server has nothing.
ADDED = {
    "reasoning", "reasoning_content", "content", "completion_tokens_details",
    "reasoning_tokens", "reasoning_tokens_estimated",
}  # fmt: skip


@dataclass(frozen=True)
class Outcome:
    reply: Reply
    truths: list[Truth]
    generated: int  # tokens

    @property
    def count(self) -> int:
        return sum(truth.count for truth in self.truths)


def play(engine: Engine, url: str, case: Case, stream: bool) -> Outcome:
    request = streamed(engine.request(case)) if stream else engine.request(case)
    reply = ask(url, request)
    if reply.failed:
        raise RuntimeError(f"{case.name}: {url} answered {reply.status}: {reply.raw}")
    generations = engine.generated(case, request)
    if "stop" in request:  # an engine runs on until it hears of the match
        generations = [replace(g, ids=g.ids[: reply.usage["completion_tokens"]]) for g in generations]
    truths = [truth_of(generation, engine.vocabulary, request) for generation in generations]
    return Outcome(reply, truths, sum(len(generation.ids) for generation in generations))


def wrong_split(outcome: Outcome, case: Case, trimmed: bool) -> Iterator[str]:
    if len(outcome.reply.choices) != len(outcome.truths):
        yield f"{len(outcome.reply.choices)} choices"
    for choice, truth in zip(outcome.reply.choices, outcome.truths, strict=False):
        reasoning = "" if case.hidden else truth.reasoning
        for name, got, want in ("reasoning", choice.reasoning, reasoning), ("answer", choice.answer, truth.answer):
            if (got if trimmed else got.strip("\n")) != want.strip("\n"):
                yield f"{name} {got!r} for {want.strip()!r}"
        if choice.called() != truth.calls:
            yield f"calls {choice.called()} for {truth.calls}"


def server_faults(own: Outcome, case: Case) -> Iterator[str]:
    yield from wrong_split(own, case, trimmed=False)
    if own.reply.count not in (None, own.count):
        yield f"count {own.reply.count} for {own.count}"
    if own.reply.usage["completion_tokens"] != own.generated:
        yield f"completion_tokens {own.reply.usage['completion_tokens']} for {own.generated}"


def proxy_faults(proxied: Outcome, own: Outcome, case: Case, parser: bool, same_mode: bool) -> Iterator[str]:
    reply = proxied.reply
    # Text that the server's parser has split passes as it is: untrimmed, and with what that parser lost.
    excused = set(wrong_split(own, case, trimmed=False)) if parser else set()
    yield from (fault for fault in wrong_split(proxied, case, trimmed=not parser) if fault not in excused)
    total = reply.usage["completion_tokens"]
    if total not in (proxied.generated, own.reply.usage["completion_tokens"]):
        yield f"completion_tokens {total} for {proxied.generated}"
    if reply.count is None or not 0 <= reply.count <= total:
        yield f"count {reply.count} of {total} tokens"
    elif reply.count != proxied.count and not reply.estimated:
        yield f"count {reply.count} for {proxied.count}, not marked as estimated"
    elif reply.count != proxied.count and own.reply.count == own.count:
        yield f"count {reply.count} where the server has the right one, {own.count}"
    for choice, theirs, truth in zip(reply.choices, own.reply.choices, proxied.truths, strict=False):
        if choice.finish != theirs.finish and same_mode:
            yield f"finish_reason {choice.finish} for {theirs.finish}"
        if case.hidden:
            yield from leaks(reply, choice, truth)
            # Tokens that cannot be placed are all withheld.
            if "logprobs" in case.fields and not reply.estimated and " answer" not in choice.logprobs:
                yield f"the answer's logprobs are lost: {choice.logprobs}"
        elif same_mode and not is_subsequence(theirs.logprobs, choice.logprobs) or len(choice.logprobs) > total:
            yield f"logprobs {choice.logprobs} for {theirs.logprobs}"
    if same_mode and not case.hidden and (extra := keys(reply.objects) - keys(own.reply.objects) - ADDED):
        yield f"fields that the client did not ask for: {sorted(extra)}"


def leaks(reply: Reply, choice: Choice, truth: Truth) -> Iterator[str]:
    # A real model's alternatives to an answer token can be any word.
    shown = json.dumps([without(item, "top_logprobs") for item in reply.objects])
    for word in "Two", "plus", "four", "</think>":
        if word in shown:
            yield f"{word!r} leaks"
    if not is_subsequence(choice.ids, truth.answer_ids):
        yield f"ids {choice.ids} are not the answer's, {truth.answer_ids}"


def is_subsequence(part: list[Any], whole: list[Any]) -> bool:
    rest = iter(whole)
    return all(item in rest for item in part)


def without(value: object, key: str) -> object:
    if isinstance(value, dict):
        return {name: without(member, key) for name, member in value.items() if name != key}
    return [without(item, key) for item in value] if isinstance(value, list) else value


def keys(value: object) -> set[str]:
    """Returns the names, at any depth, of the members that are not null."""
    if isinstance(value, dict):
        return {name for name, member in value.items() if member is not None} | keys(list(value.values()))
    return {name for item in value for name in keys(item)} if isinstance(value, list) else set()
