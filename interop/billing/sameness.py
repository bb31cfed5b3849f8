"""What the proxy does in order to count must not change the client's reply."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from bench import Bench
from case import CHAT, Case
from chat import Json
from journal import Journal
from processes import proxy
from random_cases import draw_case
from replies import ask
from request import PATHS, request_for
from survey import survey
from values import differences, fetch, without_empty, without_fingerprint

CASES, CLIENTS = 150, 6
# A busy server joins steps that come fast, and stops late. So a reply that differs is asked for again, more slowly.
DELAYS = 2, 15, 40
FLEETING = re.compile(r'"id": ?"[^"]*"|"created": ?\d+')
COUNT = re.compile(r"\.(reasoning|thinking)_tokens(_estimated)?:")
WHOLE_ONLY = re.compile(r"\.events\.0\.data\.metadata: '\(absent\)'")  # SGLang's, as docs/operation.md says
ESTIMATED = "reasoning_tokens_estimated"

Question = TypeVar("Question")


def lasting_faults(compare: Callable[[Question, int], str], questions: list[Question]) -> list[str]:
    def lasting(question: Question) -> str:
        for delay in DELAYS:
            if not (fault := compare(question, delay)):
                break
        return fault

    with ThreadPoolExecutor(CLIENTS) as pool:
        faults = [fault for fault in pool.map(lasting, questions) if fault]
    print(f"{len(questions) - len(faults)} of {len(questions)} replies pass")
    return faults


def folding(bench: Bench) -> Iterator[str]:
    """A whole reply is the same whether or not the proxy asked for it as a stream."""
    excused: list[str] = []

    def split_directly(case: Case, stream: bool, delay: int) -> dict[int, tuple[str, str]]:
        reply = ask(bench.url, request_for(replace(case, hide=False), CHAT, bench.model, stream, delay))
        return {index: (choice.reasoning, choice.answer) for index, choice in reply.choices.items()}

    def compare(question: tuple[Case, str], delay: int) -> str:
        case, api = question
        body = request_for(case, api, bench.model, False, delay).body
        want, got = (without_empty(fetch(url, PATHS[api], body).value()) for url in (unfolded, folded))
        found = [difference for difference in differences(want, got) if not WHOLE_ONLY.match(difference)]
        if not found:
            return ""
        if all(map(COUNT.search, found)) and any(ESTIMATED in difference for difference in found):
            form = "folded" if ESTIMATED in str(got) else "not folded"
            excused.append(f"have a count that is an estimate only if {form}")
        elif backend.parses and split_directly(case, True, delay) != split_directly(case, False, delay):
            excused.append(f"are split another way in a stream by the server's own parser ({case.shape})")
        else:
            return f"{found[:3]} for {PATHS[api]} {body}"
        return ""

    with proxy(bench.url) as folded, proxy(bench.url, "upstream: {always_stream: false}") as unfolded:
        backend = survey(bench.url, Journal(bench.journal), folded)
        cases = [draw_case(bench.seed, number, backend, steering=False) for number in range(CASES)]
        yield from lasting_faults(compare, [(case, api) for case in cases for api in case.apis()])
    for excuse, replies in sorted(Counter(excused).items()):
        print(f"  {replies} of them {excuse}")


def completions(bench: Bench) -> Iterator[str]:
    """The client gets the backend's bytes, without the usage that the proxy asked for."""

    def compare(url: str, members: Json, delay: int) -> str:
        prompt = f'delay={delay * 2} say:Größe <think>🦩</think> \\ "done". END'
        body = {"model": bench.model, "prompt": prompt, "max_tokens": 50} | members
        want, got = (fetch(at, "/v1/completions", body) for at in (bench.url, url))
        if members.get("stream") and "stream_options" not in members:
            want = without_fingerprint(want)
        # Choices take turns as they like.
        order = sorted if body.get("n") else list
        same = order(FLEETING.sub("", want.text).split("\n")) == order(FLEETING.sub("", got.text).split("\n"))
        if same and got.status == want.status == 200:
            return ""
        return f"{body} got status {got.status} and ends {got.text[-700:]!r}, not {want.text[-700:]!r}"

    usage = {"include_usage": True}
    forms: list[Json] = [{}, {"stream": True}]
    forms += [{"stream": True, "stream_options": asked} for asked in (usage, usage | {"continuous_usage_stats": True})]
    options: list[Json] = [{}, {"n": 2}, {"logprobs": 1}, {"max_tokens": 3}, {"stop": ["done"]}, {"echo": True}]
    with proxy(bench.url) as url:
        yield from lasting_faults(partial(compare, url), [a | b for a, b in itertools.product(forms, options)])
