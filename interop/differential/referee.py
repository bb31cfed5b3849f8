"""Plays a case through the proxy on each API, streamed and whole, and after a fault on the backend alone."""

from dataclasses import dataclass, replace

from case import CHAT, Case
from endings import limit_faults, stop_reason_faults, usage_faults
from faults import Fault, count_faults, leaks, split_faults
from inheritance import move_inherited
from journal import Journal
from oracle import continued, truth_of
from outcome import Outcome
from parity import api_faults, mode_faults
from passages import CLOSE
from replies import ask
from request import request_for
from survey import Backend
from vocabulary import Vocabulary


@dataclass(frozen=True)
class Referee:
    backend: Backend
    proxy_url: str
    journal: Journal
    vocabulary: Vocabulary
    steering: bool

    def judge(self, number: int, case: Case) -> list[Outcome]:
        apis = case.apis()
        first = number % len(apis)  # each API in turn meets a proxy that has yet to learn about the backend
        played = {api: self.play_both_modes(case, api, through_proxy=True) for api in apis[first:] + apis[:first]}
        for api in apis[1:]:
            for outcome, chat in zip(played[api], played[CHAT], strict=True):
                outcome.faults.update(api_faults(outcome, chat))
        outcomes = [outcome for api in apis for outcome in played[api]]
        if any(outcome.faults for outcome in outcomes):
            direct = self.play_both_modes(self.for_backend(case), CHAT, through_proxy=False)
            for proxied in played.values():
                move_inherited(proxied, direct, self.backend.parses)
        return outcomes

    def for_backend(self, case: Case) -> Case:
        """Leaves out what only the proxy can do: hiding, parsing calls, and a stop in the answer only."""
        stop = None if self.steering and case.stop != CLOSE else case.stop
        unparsed = case.tools and not self.backend.parses_calls
        return replace(case, hide=case.hide and self.backend.hides, stop=stop, unparsed_calls=unparsed)

    def play_both_modes(self, case: Case, api: str, through_proxy: bool) -> list[Outcome]:
        loose = self.backend.parses or not through_proxy
        streamed, whole = (self.play(case, api, stream, through_proxy, loose) for stream in (True, False))
        streamed.faults.update(mode_faults(streamed, whole, loose))
        return [streamed, whole]

    def play(self, case: Case, api: str, stream: bool, through_proxy: bool, loose: bool) -> Outcome:
        request = request_for(case, api, self.backend.model, stream)
        outcome = Outcome(case, request, ask(self.proxy_url if through_proxy else self.backend.url, request))
        if outcome.reply.error:
            outcome.faults[Fault.ERROR] = outcome.reply.error
            return outcome
        self.find_truths(outcome, answer_stop=through_proxy and self.steering)
        if outcome.faults:
            return outcome
        loose |= len(outcome.generations) > case.n  # a continuation's prompt has the thought trimmed
        may_withhold = through_proxy and case.hide and not self.backend.shows_prompt[stream]
        for index, truth in enumerate(outcome.truths):
            choice = outcome.reply.choices[index]
            if may_withhold and truth.could_be_a_cut_thought and truth.answer and not (choice.answer or choice.calls):
                outcome.withheld.append(index)
            else:
                outcome.faults.update(split_faults(choice, truth.reasoning, truth.answer, case.hide, loose))
            if case.hide:
                outcome.faults.update(leaks(choice, outcome.reply.raw, truth))
            outcome.faults.update(limit_faults(outcome, truth))
            outcome.faults.update(stop_reason_faults(outcome, choice, truth))
        outcome.faults.update(usage_faults(outcome))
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
