"""Starts each server in turn, and runs its checks: main.py WORK [arguments of run]."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import sameness
import teams
import totals
from bench import Bench
from processes import exit_on_sigterm
from targets import install, server

CHECKS = {
    "totals": totals.check,
    "teams": teams.check,
    "folding": sameness.folding,
    "completions": sameness.completions,
}
TARGETS = {
    "vllm:qwen3": list(CHECKS),
    "vllm:opened-parser-tools": list(CHECKS),
    "sglang:qwen3": ["folding", "completions"],
    "sglang:opened-parser": ["folding", "completions"],
}


def main(work: str, *arguments: str) -> int:
    parser = argparse.ArgumentParser("run")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="a fresh one by default")
    options = parser.parse_args(arguments)
    exit_on_sigterm()
    print(f"Seed {options.seed}")

    failed = False
    for target in options.targets:
        checks = [check for check in TARGETS[target] if check in options.checks]
        if not checks:
            continue
        name, profile = target.split(":")
        journal = Path(work, f"{name}-{profile}.jsonl")
        install(name)
        with server(name, profile, journal, VLLM_ENABLE_RESPONSES_API_STORE="1") as url:
            for check in checks:
                print(f"== {target}, {check}", flush=True)
                bench = Bench(name, url, profile, journal, Path(tempfile.mkdtemp(dir=work)), options.seed)
                if faults := list(CHECKS[check](bench)):
                    print(f"FAIL with {len(faults)} faults", *faults[:8], sep="\n  ", flush=True)
                    failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
