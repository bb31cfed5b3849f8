"""Starts each target with a proxy in front, and plays the cases: run_targets.py WORK TOKENIZER [arguments of run]."""

import argparse
import sys
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

from campaign import Campaign, add_options
from observation import OBSERVE_CONFIG, Observation
from processes import exit_on_sigterm, proxy
from targets import ALL_PROFILES, TARGETS, install, router, server

STEERING_STAGES = [
    "reasoning_split", "tool_calls", "history", "token_count", "usage_injection", "include_reasoning",
    "answer_stop", "thinking_budget", "structured_output",
]  # fmt: skip
STEERING_CONFIG = "stages:\n" + "".join(f"  {stage}:\n" for stage in STEERING_STAGES)


def target_and_profiles(text: str) -> tuple[str, list[str]]:
    name, _, profile = text.partition(":")
    if name not in TARGETS:
        raise argparse.ArgumentTypeError(f"the targets are {', '.join(TARGETS)}")
    if profile and profile not in ALL_PROFILES:
        raise argparse.ArgumentTypeError(f"the profiles are {', '.join(ALL_PROFILES)}")
    return name, [profile] if profile else TARGETS[name].profiles


def main(work: str, tokenizer: str, *arguments: str) -> int:
    parser = argparse.ArgumentParser("run")
    parser.add_argument(
        "targets", nargs="*", type=target_and_profiles, metavar="TARGET[:PROFILE]", help=f"of {', '.join(TARGETS)}"
    )
    add_options(parser)
    options = parser.parse_args(arguments)
    exit_on_sigterm()

    profiles: dict[str, set[str]] = defaultdict(set)
    # vLLM is slow to start, so each one serves the routers too.
    targets_on: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, chosen in options.targets or map(target_and_profiles, TARGETS):
        for profile in chosen:
            if profile not in profiles[name]:
                profiles[name].add(profile)
                targets_on[TARGETS[name].worker or name, profile].append(name)
    for name in {*profiles, *(name for name, _ in targets_on)}:
        install(name)

    campaign = Observation(options) if options.observe else Campaign(options, Path(tokenizer))
    config = (OBSERVE_CONFIG if options.observe else "") + (STEERING_CONFIG if options.steering else "")
    for (server_name, profile), names in targets_on.items():
        journal = Path(work, f"{server_name}-{profile}.jsonl")
        with server(server_name, profile, journal) as server_url:
            for name in names:
                with (
                    router(name, server_url) if TARGETS[name].worker else nullcontext(server_url) as url,
                    proxy(url, config) as proxy_url,
                ):
                    campaign.play(name, url, journal, proxy_url, len(profiles[name]))
    return campaign.report({name for name, target in TARGETS.items() if target.must_count_exactly})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
