"""Under `observe`, a reply through the proxy must be the backend's own."""

import argparse
import json
import math
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from campaign import FAULTS_SHOWN
from case import CHAT, Case
from chat import Json
from journal import Journal
from random_cases import draw_case
from request import PATHS, request_for
from survey import Backend, survey
from values import Wire, differences, fetch, joined, without_fingerprint

OBSERVE_CONFIG = "observe: true\n"
# A busy server joins steps that come fast, and stops late. So a reply that differs is asked for again, more slowly.
DELAYS = 2, 15, 40
EQUAL, CUT_APART, DIFFERENT = VERDICTS = "Equal", "Cut apart", "Different"


@dataclass(frozen=True)
class Pair:
    path: str
    request: Json
    direct: Wire
    observed: Wire

    def differences(self) -> list[str]:
        return list(differences(self.direct.value(), self.observed.value()))

    def verdict(self) -> str:
        if not self.differences():
            return EQUAL
        is_cut_apart = len(self.direct.events()) != len(self.observed.events())
        return CUT_APART if is_cut_apart and joined(self.direct) == joined(self.observed) else DIFFERENT


def compare(backend: Backend, proxy_url: str, case: Case) -> list[Pair]:
    def best_pair(api: str, stream: bool, usage: bool = True) -> Pair:
        pairs = []
        for delay in DELAYS:
            path, body = PATHS[api], request_for(case, api, backend.model, stream, delay).body
            if not usage:
                del body["stream_options"]
            wires = [fetch(url, path, body) for url in (backend.url, proxy_url)]
            pairs.append(Pair(path, body, *(wires if usage else map(without_fingerprint, wires))))
            if pairs[-1].verdict() == EQUAL:
                break
        return min(pairs, key=lambda pair: VERDICTS.index(pair.verdict()))

    usual = [best_pair(api, stream) for api in case.apis() for stream in (True, False)]
    return [*usual, best_pair(CHAT, stream=True, usage=False)]


class Observation:
    """Takes the place of a Campaign."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.rows: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
        if options.log:
            options.log.write_text("")
        print(f"Seed {options.seed}", flush=True)

    def play(self, name: str, backend_url: str, journal_path: Path, proxy_url: str, profiles: int = 1) -> None:
        options = self.options
        backend = survey(backend_url, Journal(journal_path), proxy_url)
        target, row, shown = f"{name}:{backend.model}", self.rows[name, backend.parses], 0
        print(f"== {target}", flush=True)
        numbers = options.only or range(math.ceil(options.count / profiles))
        cases = [draw_case(options.seed, number, backend, options.steering) for number in numbers]
        with ThreadPoolExecutor(options.jobs) as pool:
            for number, pairs in zip(numbers, pool.map(partial(compare, backend, proxy_url), cases), strict=True):
                for pair in pairs:
                    row.update({"Requests": 1, "Refused": pair.direct.status != 200, pair.verdict(): 1})
                    if pair.verdict() != EQUAL:
                        self.log(target, number, pair)
                    if options.only:
                        print(f"POST {pair.path} {json.dumps(pair.request)}", pair.observed.text, sep="\n")
                        print(f"The backend's own:\n{pair.direct.text}")
                    if pair.verdict() == DIFFERENT and shown < FAULTS_SHOWN:
                        shown += 1
                        print(f"  case {number}, {pair.path}", *pair.differences()[:3], sep="\n    ", flush=True)

    def log(self, target: str, number: int, pair: Pair) -> None:
        if self.options.log:
            line = {
                "target": target,
                "seed": self.options.seed,
                "case": number,
                "verdict": pair.verdict(),
                "differences": pair.differences(),
                "path": pair.path,
                "request": pair.request,
                "reply": pair.observed.text,
                "direct_reply": pair.direct.text,
            }
            with self.options.log.open("a") as file:
                print(json.dumps(line), file=file)

    def report(self, must_count_exactly: set[str]) -> int:
        """Prints the table, and returns the exit status. No count reaches a client, so none is judged."""
        columns = ["Requests", "Refused", *VERDICTS]
        table = [["Server", "Its parser", *columns], ["---"] * (2 + len(columns))]
        for (name, parses), row in self.rows.items():
            table.append([name, "on" if parses else "off", *(str(row[column]) for column in columns)])
        print("", *(f"| {' | '.join(cells)} |" for cells in table), "", f"Seed {self.options.seed}", sep="\n")
        return int(any(row[DIFFERENT] for row in self.rows.values()))
