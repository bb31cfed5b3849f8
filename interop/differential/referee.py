"""Plays a case through the proxy, streamed and whole, and after a fault on the backend alone."""

from dataclasses import dataclass, replace

from case import Case, request_for
from faults import Fault, answer_of, comparable, count_faults, leaks, split_faults
from inheritance import inherited_faults
from journal import Journal
from oracle import continued, truth_of
from outcome import Outcome
from replies import ask
from survey import Backend
from vocabulary import Vocabulary


@dataclass(frozen=True)
class Referee:
    backend: Backend
    proxy_url: str
    journal: Journal
    vocabulary: Vocabulary
    steering: bool

    def judge(self, case: Case) -> list[Outcome]:
        proxied = self.play_both_modes(case, through_proxy=True)
        if any(outcome.faults for outcome in proxied):
            own_case = replace(case, hide=case.hide and case.api in self.backend.hides_on)
            for outcome, direct in zip(proxied, self.play_both_modes(own_case, through_proxy=False), strict=True):
                outcome.direct_reply = direct.reply
                for fault in outcome.faults.keys() & inherited_faults(outcome, direct, self.backend.parses):
                    outcome.inherited[fault] = outcome.faults.pop(fault)
            streamed = proxied[0]
            if Fault.MODES_DIFFER in streamed.faults and any(Fault.SPLIT in outcome.inherited for outcome in proxied):
                streamed.inherited[Fault.MODES_DIFFER] = streamed.faults.pop(Fault.MODES_DIFFER)
        return proxied

    def play_both_modes(self, case: Case, through_proxy: bool) -> list[Outcome]:
        loose = self.backend.parses or not through_proxy
        streamed, whole = (self.play(case, stream, through_proxy, loose) for stream in (True, False))
        if not streamed.reply.error and not whole.reply.error:
            indexes = [index for index in range(case.n) if index not in streamed.withheld + whole.withheld]
            one, other = (texts(outcome, indexes, loose) for outcome in (streamed, whole))
            if one != other:
                streamed.faults[Fault.MODES_DIFFER] = f"streamed {one}, whole {other}"
        return [streamed, whole]

    def play(self, case: Case, stream: bool, through_proxy: bool, loose: bool) -> Outcome:
        request = request_for(case, self.backend.model, stream)
        outcome = Outcome(case, request, ask(self.proxy_url if through_proxy else self.backend.url, request))
        if outcome.reply.error:
            outcome.faults[Fault.ERROR] = outcome.reply.error
            return outcome
        self.find_truths(outcome, answer_stop=through_proxy and self.steering and case.api == "chat")
        if outcome.faults:
            return outcome
        may_withhold = through_proxy and case.hide and not self.backend.shows_prompt[stream]
        for index, truth in enumerate(outcome.truths):
            choice = outcome.reply.choices[index]
            if may_withhold and truth.could_be_a_cut_thought and truth.answer and not (choice.answer or choice.calls):
                outcome.withheld.append(index)
            else:
                outcome.faults.update(split_faults(choice, truth.reasoning, truth.answer, case.hide, loose))
            if case.hide:
                outcome.faults.update(leaks(choice, outcome.reply.raw, truth))
        if through_proxy:
            outcome.faults.update(count_faults(outcome.reply, outcome.truths))
        return outcome

    def find_truths(self, outcome: Outcome, answer_stop: bool) -> None:
        """Gives the outcome a truth for each choice, or a fault if the generations are not those it should have."""
        case = outcome.case
        try:
            outcome.generations = self.journal.generations(outcome.request.mark, case.n)
        except TimeoutError as error:
            outcome.faults[Fault.ERROR] = str(error)
            return
        total = outcome.reply.total if case.n == 1 else None
        truths = [truth_of(generation, case, self.vocabulary, total, answer_stop) for generation in outcome.generations]
        if len(truths) == case.n:
            outcome.truths = truths
        elif case.budget is None or len(truths) > 2:
            outcome.faults[Fault.ERROR] = f"{len(truths)} generations for {case.n} choices"
        elif joined := continued(truths[0], truths[1], outcome.generations[1]["prompt"], case.budget):
            outcome.truths = [joined]
        else:
            outcome.faults[Fault.SPLIT] = "the reasoning that was kept is not what was generated up to the budget"


def texts(outcome: Outcome, indexes: list[int], loose: bool) -> list[object]:
    """Returns what a stream and a whole reply must agree on."""
    timed = outcome.case.budget is not None  # where the proxy cuts depends on how the backend's events came
    return [
        ("" if timed else comparable(choice.reasoning, loose), answer_of(choice.answer, choice.calls.values(), loose))
        for choice in (outcome.reply.choices[index] for index in indexes)
    ]
