"""Holds the way in which a reply ended against the truth: its limits, its stop reason and its usage."""

from collections.abc import Iterator

from case import CHAT, MESSAGES, RESPONSES
from faults import Fault, Finding
from oracle import End, Truth
from outcome import Outcome
from replies import Choice

REASONS = {
    CHAT: {End.NATURAL: "stop", End.STOP_STRING: "stop", End.LIMIT: "length"},
    RESPONSES: {End.NATURAL: "completed", End.STOP_STRING: "completed", End.LIMIT: "incomplete max_output_tokens"},
    MESSAGES: {End.NATURAL: "end_turn", End.STOP_STRING: "stop_sequence", End.LIMIT: "max_tokens"},
}
REASONS_WITH_CALLS = {CHAT: "tool_calls", RESPONSES: "completed", MESSAGES: "tool_use"}
BUDGET_LEEWAY = 24  # tokens; the proxy cuts at the end of an event, which can have several steps


def reason_for(api: str, end: End, has_calls: bool) -> str:
    return REASONS_WITH_CALLS[api] if has_calls and end != End.LIMIT else REASONS[api][end]


def stop_reason_faults(outcome: Outcome, choice: Choice, truth: Truth) -> Iterator[Finding]:
    case, api, end = outcome.case, outcome.request.api, truth.end
    # A stop string's name would tell what a hidden thought says. Only an answer shows that the block is over.
    maybe_in_thought = truth.stopped_in_thought or not choice.answer.strip()
    if end == End.STOP_STRING and case.hide and maybe_in_thought:
        end = End.NATURAL
    reason = reason_for(api, end, bool(choice.calls))
    want = reason, case.stop if reason == "stop_sequence" else None
    got = choice.stop_reason, choice.stop_string
    if got != want:
        yield Fault.STOP_REASON, f"{got} for {want}"


def limit_faults(outcome: Outcome, truth: Truth) -> Iterator[Finding]:
    case = outcome.case
    if case.max_tokens and truth.totals[0] > case.max_tokens:
        yield Fault.LIMIT, f"{truth.totals[0]} tokens for a limit of {case.max_tokens}"
    # The scripted engine only records a budget that it is given.
    left_to_engine = outcome.generations[0]["sampling"].get("thinking_token_budget") == case.budget
    if case.budget is not None and not left_to_engine and truth.least_count > case.budget + BUDGET_LEEWAY:
        yield Fault.LIMIT, f"{truth.least_count} tokens for a budget of {case.budget}"


def usage_faults(outcome: Outcome) -> Iterator[Finding]:
    reply, prompt = outcome.reply, len(outcome.generations[0]["prompt_token_ids"])
    least, most = (sum(truth.totals[bound] for truth in outcome.truths) for bound in (0, -1))
    if reply.prompt != prompt:
        yield Fault.USAGE, f"{reply.prompt} prompt tokens for {prompt}"
    elif reply.total is None or not least <= reply.total <= most:
        yield Fault.USAGE, f"{reply.total} generated tokens for {least} to {most}"
    elif outcome.request.api != MESSAGES and reply.both != prompt + reply.total:
        yield Fault.USAGE, f"{reply.both} tokens in all for {prompt} and {reply.total}"
    elif reply.count and reply.count > reply.total:
        yield Fault.USAGE, f"{reply.count} reasoning tokens of {reply.total}"
