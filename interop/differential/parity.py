"""Holds one outcome against another of the same case: a stream against the whole reply, and an API against chat."""

from collections.abc import Iterator

from faults import Fault, Finding, answer_of, comparable
from outcome import Outcome


def mode_faults(streamed: Outcome, whole: Outcome, loose: bool) -> Iterator[Finding]:
    if not streamed.reply.error and not whole.reply.error:
        one, other = texts(streamed, whole, loose), texts(whole, streamed, loose)
        if one != other:
            yield Fault.MODES_DIFFER, f"streamed {one}, whole {other}"


def api_faults(outcome: Outcome, chat: Outcome) -> Iterator[Finding]:
    """The truth follows what the engine was asked, so only this shows a member that was lost in translation."""
    if outcome.generations and chat.generations and asked(outcome) != asked(chat):
        yield Fault.REQUEST, f"the engine got {asked(outcome)}, and from chat {asked(chat)}"


def asked(outcome: Outcome) -> tuple[str, bool]:
    """Returns the prompt, and whether there was a constraint."""
    first = outcome.generations[0]
    return first["prompt"].replace(outcome.request.mark, ""), bool(first["structured_outputs"])


def texts(outcome: Outcome, other: Outcome, loose: bool) -> list[object]:
    """Returns what an outcome must agree on with the other."""
    timed = outcome.case.budget is not None  # where the proxy cuts depends on how the backend's events came
    indexes = [index for index in range(outcome.case.n) if index not in outcome.withheld + other.withheld]
    return [
        ("" if timed else comparable(choice.reasoning, loose), answer_of(choice.answer, choice.calls.values(), loose))
        for choice in (outcome.reply.choices[index] for index in indexes)
    ]
