"""Tells which of the proxy's faults the backend has without it."""

from dataclasses import replace

from faults import Answer, Fault, answer_of, has_secret, is_secret, split_faults
from oracle import split_text, starts_inside
from outcome import Outcome
from passages import CLOSE, OPEN

ERROR_PREFIX = 80  # characters; the rest of a message can have a request's id


def move_inherited(proxied: list[Outcome], direct: list[Outcome], backend_parses: bool) -> None:
    """Each list has a stream and a whole reply. The direct ones are from the backend's chat route."""
    for ours, theirs in zip(proxied, direct, strict=True):
        if ours.faults:
            ours.direct_reply = theirs.reply
            for fault in ours.faults.keys() & inherited_faults(ours, theirs, backend_parses):
                ours.inherited[fault] = ours.faults.pop(fault)
    streamed = proxied[0]
    if Fault.MODES_DIFFER in streamed.faults and any(Fault.SPLIT in outcome.inherited for outcome in proxied):
        streamed.inherited[Fault.MODES_DIFFER] = streamed.faults.pop(Fault.MODES_DIFFER)


def inherited_faults(proxied: Outcome, direct: Outcome, backend_parses: bool) -> set[Fault]:
    if proxied.reply.error or direct.reply.error:
        same = proxied.reply.error[:ERROR_PREFIX] == direct.reply.error[:ERROR_PREFIX]
        return {Fault.ERROR} if same else set()
    kinds = direct.faults.keys() & {Fault.MODES_DIFFER}  # a leak is never excused
    if not backend_parses:
        if proxied.case.tools and splits_what_it_got(proxied, direct):  # its tool parser lost or changed text
            kinds.add(Fault.SPLIT)
    elif Fault.SPLIT in direct.faults and repeats_faults(proxied, direct):
        kinds |= {Fault.SPLIT, Fault.COUNT}
    elif proxied.case.hide and Fault.LEAK not in proxied.faults and any(map(has_secret, direct.reply.choices.values())):
        kinds.add(Fault.SPLIT)  # its parser ran the thought into the answer, and hiding kept both back
    return kinds


def repeats_faults(proxied: Outcome, direct: Outcome) -> bool:
    """Says whether each choice has the backend's own answer, or is right but for openers that the backend deleted."""
    pairs = zip(answers(proxied, None), answers(direct, proxied.case.stop), proxied.truths, strict=True)
    for index, (ours, theirs, truth) in enumerate(pairs):
        sent = direct.reply.choices[index]
        reasoning = truth.reasoning if OPEN in sent.reasoning + sent.answer else truth.reasoning.replace(OPEN, "")
        faults = split_faults(proxied.reply.choices[index], reasoning, truth.answer, proxied.case.hide, loose=True)
        if ours != theirs and any(faults):
            return False
    return True


def answers(outcome: Outcome, stop: str | None) -> list[Answer]:
    choices = [outcome.reply.choices[index] for index in range(outcome.case.n)]
    texts = [choice.answer.lstrip().removeprefix(CLOSE) for choice in choices]  # the proxy drops a repeated closer
    if stop and not outcome.case.stop:  # the proxy matched it
        texts = [text.lstrip("\r\n").partition(stop)[0] for text in texts]
    return [answer_of(text, choice.calls.values(), loose=True) for text, choice in zip(texts, choices, strict=True)]


def splits_what_it_got(proxied: Outcome, direct: Outcome) -> bool:
    """Says whether the proxy's reply is the right split of the backend's own text, with the backend's own calls.

    Calls that were drafted in the thought do not belong to it. Those that the backend left as markup may follow.
    """
    case = proxied.case
    for index, generation in enumerate(direct.generations):
        ours, theirs = proxied.reply.choices[index], direct.reply.choices[index]
        reasoning, answer = split_text(theirs.answer.encode(), starts_inside(generation, case), case.tools)
        parsed = [call for call in theirs.calls.values() if not is_secret(call.arguments)]
        calls = list(ours.calls.values())
        if calls[: len(parsed)] != parsed:
            return False
        if parsed and CLOSE not in theirs.answer:  # the block ended at a call, whose place in the text is lost
            sent = "".join((ours.reasoning + ours.answer).split())
            if case.hide or sent == "".join(theirs.answer.strip().removeprefix(OPEN).split()):
                continue
        found = dict(enumerate(calls[len(parsed) :]))
        if any(split_faults(replace(ours, calls=found), reasoning, answer, case.hide, loose=True)):
            return False
    return True
