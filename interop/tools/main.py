"""Starts each server in turn, and runs the checks that apply: main.py CACHE PROGRAM...."""

import itertools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import faults
import forced
import model
import stored
from grammars import Judge
from markup import call_format
from processes import binary, exit_on_sigterm, free_port, proxy, serving
from target import Target

SERVERS = Path(__file__).parent.parent / "servers"
PROFILES = {
    "vllm": ["qwen3", "coder", "coder-tools", "coder-parser-tools"],
    "sglang": ["qwen3", "qwen3-tools", "qwen3-parser-tools"],
    "vllm-0.10": ["qwen3"],
}
BY_PROXY = (
    "stages: {reasoning_split: , tool_calls: {parser: proxy}, token_count: , usage_injection: , include_reasoning: }"
)

Checks = Iterator[tuple[str, Callable[[], None]]]


def check_probe(upstream: str, config: str, verdict: str) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(config, file=file, flush=True)
        command = [binary(), "probe", "--upstream", upstream, *(["--config", file.name] if config else [])]
        report = subprocess.run(command, capture_output=True, text=True).stdout  # it fails where counts are estimates
    assert verdict in report, report


def probe_check(direct: Target, config: str, parser: str) -> tuple[str, Callable[[], None]]:
    return "probe", partial(check_probe, direct.url, config, f"{call_format(direct.profile)}, parsed by {parser}")


def fault_checks(target: Target) -> Checks:
    for case, (variant, members), stream in itertools.product(
        faults.cases(target), faults.VARIANTS.items(), (True, False)
    ):
        step = "1" if variant in ("plain", "logprobs") else "3,1,4"
        yield f"{case.name}, {variant}, stream={stream}", partial(faults.check, target, case, stream, step, members)


def forced_checks(judge: Judge, direct: Target, target: Target, label: str) -> Checks:
    proxy_parses = label == "parser proxy" or not direct.has_tool_parser
    for case in forced.CASES + [forced.QUOTED] * (proxy_parses or "parser" not in direct.profile):
        if direct.program == "vllm-0.10" and "tool_choice" not in case.members:
            continue  # it takes no grammar for strict tools
        yield f"{label}: {case.name}", partial(forced.check, judge, direct, target, case)
    for parallel in (True, False):
        yield f"{label}: parallel_tool_calls {parallel}", partial(forced.check_free_calls, judge, target, parallel)


def stored_checks(direct: Target, target: Target) -> Checks:
    for stream in (True, False):
        for by_id in (True, False):
            yield f"responses, stream={stream}, by id={by_id}", partial(stored.check_loop, target, stream, by_id)
        yield f"responses, stream={stream}, required", partial(stored.check_required, target, stream, False)
        with direct.proxied(BY_PROXY) as named:
            yield f"responses, stream={stream}, required by name", partial(stored.check_required, named, stream, True)


def checks(judge: Judge, direct: Target) -> Checks:
    with direct.proxied() as target:
        yield from forced_checks(judge, direct, target, "parser auto")
        if not direct.has_tool_parser:
            yield probe_check(direct, "", "the proxy, as the backend has no tool parser")
            yield from fault_checks(target)
            if direct.program == "vllm":
                yield from stored_checks(direct, target)
            return
        yield probe_check(direct, "", "the backend")
        for case, stream in itertools.product(faults.cases(direct)[:4], (True, False)):
            for label, asked in {"the server": direct, "parser auto": target}.items():
                print(f"      {case.name}, stream={stream}, {label}: {faults.describe(asked, case, stream)}")
    with direct.proxied(BY_PROXY) as target:
        yield probe_check(direct, BY_PROXY, "the proxy in the backend's place")
        yield from fault_checks(target)
        yield from forced_checks(judge, direct, target, "parser proxy")


def model_checks(cache: Path) -> Checks:
    port = free_port()
    upstream, template = f"http://127.0.0.1:{port}", Path(__file__).with_name("smol.jinja")
    flags = ["--model", str(cache / "caller/caller.gguf"), "--chat-template-file", str(template), "--ctx-size", "2048"]
    with (
        serving(f"{upstream}/health", SERVERS / "llamacpp", str(port), *flags, THINKWIRE_INTEROP_GRAMMAR=""),
        proxy(upstream, BY_PROXY) as url,
    ):
        yield "probe", partial(check_probe, upstream, BY_PROXY, "parsed by the proxy in the backend's place")
        for stream in (True, False):
            yield f"a loop, stream={stream}", partial(model.check_loop, url, stream)


def passes(label: str, all_checks: Checks) -> bool:
    passed = failed = 0
    for title, check in all_checks:
        try:
            check()
            passed += 1
        except (AssertionError, ValueError) as failure:
            print(f"FAIL  {label}: {title}: {failure}", flush=True)
            failed += 1
    print(f"{label}: {passed} passed, {failed} failed", flush=True)
    return not failed


def run(judge: Judge, program: str, profile: str) -> bool:
    port = free_port()
    with tempfile.NamedTemporaryFile() as journal:
        direct = Target(program, profile, f"http://127.0.0.1:{port}", Path(journal.name))
        settings = {"THINKWIRE_INTEROP_JOURNAL": journal.name, "VLLM_ENABLE_RESPONSES_API_STORE": "1"}
        with serving(f"{direct.url}/health", SERVERS / program, str(port), profile, **settings):
            return passes(f"{program} {profile}", checks(judge, direct))


if __name__ == "__main__":
    exit_on_sigterm()
    cache, *programs = sys.argv[1:]
    judge = Judge(Path(cache, "qwen3"))
    results = [run(judge, program, profile) for program in programs for profile in PROFILES.get(program, [])]
    if "llamacpp" in programs:
        results.append(passes("llamacpp", model_checks(Path(cache))))
    sys.exit(0 if all(results) else 1)
