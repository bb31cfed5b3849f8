"""Starts each server with the proxy in front of it, and runs the checks that apply."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import grammars
import live
from client import Client
from processes import exit_on_sigterm, free_port, proxy, serving

SERVERS = Path(__file__).parent.parent / "servers"

Checks = Iterator[tuple[str, Callable[[], None]]]


@contextmanager
def server(work: Path, name: str, model: str, *arguments: str) -> Iterator[Client]:
    port = free_port()
    client = Client(f"http://127.0.0.1:{port}", model, work / f"{port}.jsonl")
    client.journal.touch()
    settings = {"THINKWIRE_INTEROP_JOURNAL": str(client.journal), "THINKWIRE_INTEROP_GRAMMAR": ""}
    with serving(f"{client.url}/health", SERVERS / name, str(port), *arguments, **settings):
        yield client


@contextmanager
def steered(direct: Client, split: str = "", budget: str = "", stop: str = "true") -> Iterator[Client]:
    stages = [
        f"reasoning_split: {{{split}}}",
        f"thinking_budget: {{{budget}}}",
        f"answer_stop: {stop}",
        *(f"{name}: true" for name in ("history", "structured_output", "token_count", "usage_injection")),
    ]
    with proxy(direct.url, f"stages: {{{', '.join(stages)}}}") as url:
        yield replace(direct, url=url)


def generation_checks(direct: Client, proxied: Client) -> Checks:
    yield f"{direct.model}: stop", partial(live.check_stop, direct, proxied)
    yield f"{direct.model}: budget", partial(live.check_budget, proxied)
    yield f"{direct.model}: history", partial(live.check_history, proxied)
    with steered(direct, stop="false") as budgeted:
        yield f"{direct.model}: awkward thoughts", partial(live.check_awkward_thoughts, budgeted)


def vllm(work: Path, judge: grammars.Judge) -> Checks:
    for profile in ("opened-tools", "qwen3-tools"):
        opened = profile.startswith("opened")
        flags = ["--exclude-tools-when-tool-choice-none"] if opened else []
        with server(work, "vllm", profile, profile, *flags) as direct:
            with steered(direct) as proxied:
                for case in grammars.CASES:
                    yield f"{profile}: {case.name}", partial(grammars.check_case, judge, direct, proxied, case)
                for row in grammars.KEYWORDS:
                    yield f"{profile}: {row[0]}", partial(grammars.check_keywords, judge, direct, proxied, *row)
                yield f"{profile}: calls after a budget", partial(grammars.check_budgeted_call, judge, proxied)
                yield from generation_checks(direct, proxied)
            for name in grammars.MARKERS:
                with steered(direct, split=f"format: {name}, start: {'inside' if opened else 'outside'}") as proxied:
                    yield f"{profile}: {name}", partial(grammars.check_markers, judge, proxied, name, opened)
    with server(work, "vllm", "opened-parser", "opened-parser") as direct:
        with steered(direct) as proxied:
            yield "opened-parser: constraint", partial(grammars.check_left_to_the_engine, proxied)
            yield "opened-parser: own budget", partial(live.check_own_budget, proxied)
        with steered(direct, budget="message: ' Enough.'") as proxied:
            yield "opened-parser: budget with a message", partial(live.check_budget, proxied)


def sglang(work: Path, judge: grammars.Judge) -> Checks:
    for profile in ("opened", "qwen3"):
        with server(work, "sglang", profile, profile) as direct, steered(direct) as proxied:
            yield from generation_checks(direct, proxied)
            yield f"{profile}: schema", partial(grammars.check_case, judge, direct, proxied, grammars.CASES[0])


def llamacpp(work: Path, _: grammars.Judge) -> Checks:
    for parser in ("auto", "none"):
        with server(work, "llamacpp", "smol", "--reasoning-format", parser) as direct:
            with steered(direct) as proxied:
                yield f"parser {parser}: stop", partial(live.check_model_stops, proxied)
                yield f"parser {parser}: own budget", partial(live.check_model_answers, proxied, "")
            with steered(direct, budget="message: ' Enough.'") as proxied:
                yield f"parser {parser}: budget with a message", partial(live.check_model_answers, proxied, " Enough.")


def main(work: str, tokenizer: str, *names: str) -> int:
    exit_on_sigterm()
    judge, failures = grammars.Judge(Path(tokenizer)), 0
    for name in names:
        for title, check in {"vllm": vllm, "sglang": sglang, "llamacpp": llamacpp}[name](Path(work), judge):
            try:
                check()
                print(f"ok    {name} {title}", flush=True)
            except AssertionError as failure:
                print(f"FAIL  {name} {title}: {failure}", flush=True)
                failures += 1
    print(f"{failures} failed")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
