"""Plays every case on each server, directly and through the proxy: main.py WORK ENGINE[:PROFILE]..."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import incidents
from cases import CASES, Case
from engines import ENGINES, Engine, Scripted
from judge import Outcome, play, proxy_faults, server_faults
from processes import exit_on_sigterm, proxy


def row(name: str, *cells: str) -> None:
    print(f"  {name:30}" + "".join(f"{cell:16}" for cell in cells).rstrip())


def cell(outcome: Outcome) -> str:
    reply = outcome.reply
    return f"~{reply.count} for {outcome.count}" if reply.estimated else f"{reply.count} exact"


def check_case(engine: Engine, case: Case, plain: str, folding: str, notes: list[str]) -> Iterator[str]:
    cells, own = [], {}
    for mode, stream in ("streamed", True), ("whole", False):
        if engine.can_play(case, stream):
            own[stream] = play(engine, engine.url, case, stream)
            if engine.parser and not case.hidden:
                notes += [f"{case.name}, {mode}: {fault}" for fault in server_faults(own[stream], case)]
    if not own:
        return
    for mode, url, stream in ("streamed", plain, True), ("whole", plain, False), ("always_stream", folding, False):
        upstream_streams = mode != "whole"
        if upstream_streams not in own:
            cells.append("-")
            continue
        outcome, theirs = play(engine, url, case, stream), own[upstream_streams]
        faults = list(proxy_faults(outcome, theirs, case, engine.parser, same_mode=stream == upstream_streams))
        if outcome.reply.estimated and engine.counts_exactly(case, upstream_streams):
            faults.append("the count is estimated")
        cells.append("WRONG" if faults else cell(outcome))
        if faults:
            yield (
                f"{case.name}, {mode}: {'; '.join(faults)}\nrequest: {json.dumps(engine.request(case))}\n"
                f"the server's own reply:\n{theirs.reply.raw}\nthe proxy's:\n{outcome.reply.raw}"
            )
    row(case.name, *cells)


def check(engine: Engine) -> Iterator[str]:
    never, always = "upstream: {always_stream: false}", "upstream: {always_stream: true}"
    with engine.running(), proxy(engine.url, never) as plain, proxy(engine.url, always) as folding:
        row("reasoning_tokens (~ marked)", "streamed", "whole", "always_stream")
        notes: list[str] = []
        for case in CASES:
            yield from check_case(engine, case, plain, folding, notes)
        for note in notes:
            print(f"  the server alone: {note}")
        for url, stream in (plain, True), (plain, False), (folding, False):
            yield from incidents.refusal(engine, url, stream)
            if isinstance(engine, Scripted):
                yield from incidents.engine_error(engine, url, stream)
                yield from incidents.leaving(engine, url, stream)
        yield from incidents.probe(engine)


def main(work: str, *names: str) -> int:
    exit_on_sigterm()
    failures = 0
    for name, _, chosen in (name.partition(":") for name in names):
        for profile in [chosen] if chosen else ENGINES[name].profiles:
            print(f"== {name} {profile}", flush=True)
            for fault in check(ENGINES[name](name, profile, Path(work))):
                failures += 1
                print(f"FAIL {name} {profile}: {fault}", file=sys.stderr)
    print(f"{failures} checks failed" if failures else "All checks passed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
