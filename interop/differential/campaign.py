"""A run of many cases on one backend after another: its options, its log and its report."""

import argparse
import json
import math
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from journal import Journal
from outcome import Outcome
from random_cases import draw_case
from referee import Referee
from request import PATHS
from scores import Scores
from survey import survey
from vocabulary import read_vocabulary

FAULTS_SHOWN = 3  # for each backend; the log has them all


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--count", type=int, default=300, help="the least number of cases for each target (%(default)s)")
    add("--seed", type=int, default=random.randrange(10**9), help="a fresh one by default")
    add("--only", type=int, nargs="+", metavar="CASE", help="play only these cases of --seed, and show them in full")
    add("--steering", action="store_true", help="a proxy with answer_stop, thinking_budget and structured_output")
    add("--observe", action="store_true", help="a proxy with observe: true, whose replies must be the backend's own")
    add("--log", type=Path, metavar="FILE", help="write each faulty or estimated request here, as JSON lines")
    add("--jobs", type=int, default=6, help="cases at a time (%(default)s)")


class Campaign:
    def __init__(self, options: argparse.Namespace, tokenizer: Path) -> None:
        self.options, self.tokenizer, self.scores = options, tokenizer, Scores()
        if options.log:
            options.log.write_text("")
        print(f"Seed {options.seed}", flush=True)

    def play(self, name: str, backend_url: str, journal_path: Path, proxy_url: str, profiles: int = 1) -> None:
        """Plays one profile's share of a target's cases."""
        options, journal = self.options, Journal(journal_path)
        backend = survey(backend_url, journal, proxy_url)
        target = f"{name}:{backend.model}"
        print(f"== {target}", flush=True)
        referee = Referee(backend, proxy_url, journal, read_vocabulary(self.tokenizer), options.steering)
        numbers = options.only or range(math.ceil(options.count / profiles))
        cases = [draw_case(options.seed, number, backend, options.steering) for number in numbers]
        shown = 0
        with ThreadPoolExecutor(options.jobs) as pool:
            for number, outcomes in zip(numbers, pool.map(referee.judge, numbers, cases), strict=True):
                self.scores.rows[name][backend.parses].add(outcomes)
                for outcome in outcomes:
                    self.log(target, number, outcome)
                    if options.only:
                        show_in_full(number, outcome)
                    elif outcome.faults and shown < FAULTS_SHOWN:
                        shown += 1
                        show(number, outcome)

    def log(self, target: str, number: int, outcome: Outcome) -> None:
        if not self.options.log or not (outcome.faults or outcome.inherited or outcome.reply.estimated):
            return
        line = {
            "target": target,
            "seed": self.options.seed,
            "case": number,
            "shape": outcome.case.shape,
            "faults": outcome.faults,
            "inherited": outcome.inherited,
            "estimated": outcome.reply.estimated,
            "count": outcome.reply.count,
            "true_count": sum(truth.least_count for truth in outcome.truths) if outcome.truths else None,
            "path": PATHS[outcome.request.api],
            "request": outcome.request.body,
            "generated": [generation["text"] for generation in outcome.generations],
            "reply": outcome.reply.raw,
            "direct_reply": outcome.direct_reply and outcome.direct_reply.raw,
        }
        with self.options.log.open("a") as file:
            print(json.dumps(line), file=file)

    def report(self, must_count_exactly: set[str]) -> int:
        """Prints the table, and returns the exit status."""
        print(f"\n{self.scores.table()}\n", *self.scores.inherited_kinds(), f"Seed {self.options.seed}", sep="\n")
        sys.stdout.flush()
        # A share of a few chosen cases says nothing.
        failures = list(self.scores.failures(set() if self.options.only else must_count_exactly))
        for failure in failures:
            print(f"FAIL {failure}", file=sys.stderr)
        return int(bool(failures))


def show(number: int, outcome: Outcome) -> None:
    mode = "streamed" if outcome.request.body["stream"] else "whole"
    print(f"  case {number}, {outcome.request.api}, {mode}, {outcome.case.shape}")
    for prefix, faults in ("", outcome.faults), ("inherited ", outcome.inherited):
        for fault, description in faults.items():
            print(f"    {prefix}{fault}: {description}", flush=True)


def show_in_full(number: int, outcome: Outcome) -> None:
    show(number, outcome)
    print(f"POST {PATHS[outcome.request.api]} {json.dumps(outcome.request.body, ensure_ascii=False)}")
    print(f"Generated: {[generation['text'] for generation in outcome.generations]}")
    print(f"The proxy's reply:\n{outcome.reply.raw}")
    if outcome.direct_reply:
        print(f"The backend's own:\n{outcome.direct_reply.raw}")
