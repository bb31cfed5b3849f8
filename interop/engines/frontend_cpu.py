"""Measures a server's CPU time for the same reply, asked for in different ways. Linux only."""

import argparse
import ctypes
import json
import statistics
import sys
import time
import urllib.request
from dataclasses import dataclass, field

from chat import Json, ask, streamed
from engines import THINKING_OFF, user
from processes import exit_on_sigterm, proxy

LIMIT = 1.5  # the proxy's CPU over the direct request's, for a long reply
BATCH = 10  # short requests in one sample


@dataclass
class Variant:
    name: str
    url: str
    request: Json
    samples: list[float] = field(default_factory=list)
    events: int = 0  # a server that falls behind merges steps, which makes a reply cheaper


def script(tokens: int, thinking: bool) -> str:
    """Dictates a reply that is all reasoning or all answer. The prompt is as long, so the window must hold both."""
    return "delay=0 say:" + ("<think>" if thinking else "So") + " on" * (tokens - 2)


def cpu_clock(pid: int) -> int:
    """Returns a process's CPU clock, which is finer than the ticks in /proc."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return clock.value


class Meter:
    def __init__(self, pid: int, rounds: int) -> None:
        self.clock, self.rounds = cpu_clock(pid), rounds

    def compare(self, title: str, variants: list[Variant], batch: int) -> list[float]:
        """Prints each variant's median and returns its ratio to the first one's."""
        for turn in range(self.rounds):
            for variant in variants[turn % len(variants) :] + variants[: turn % len(variants)]:
                start = time.clock_gettime(self.clock)
                for _ in range(batch):
                    reply = ask(variant.url, variant.request)
                    if reply.failed or reply.choices[0].finish != "stop":
                        raise RuntimeError(f"{title}, {variant.name}: {reply.raw[-500:]}")
                variant.events = len(reply.objects)
                variant.samples.append((time.clock_gettime(self.clock) - start) / batch * 1000)
        medians = [statistics.median(variant.samples) for variant in variants]
        print(f"{title} ({reply.usage['prompt_tokens']} + {reply.usage['completion_tokens']} tokens)")
        for variant, median in zip(variants, medians, strict=True):
            spread = f"{min(variant.samples):.1f} to {max(variant.samples):.1f}; {variant.events} events"
            print(f"  {variant.name:24}{median:9.1f} ms {median / medians[0]:6.2f}x   ({spread})", flush=True)
        return [median / medians[0] for median in medians]


def main() -> int:
    parser = argparse.ArgumentParser("frontend-cpu", description=__doc__)
    parser.add_argument("url", help="a vLLM or SGLang over the scripted engine")
    parser.add_argument("pid", type=int, help="the process of its HTTP frontend")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=32_000, help="of the long reply; 0 leaves it out")
    parser.add_argument("--prompt-tokens", type=int, default=30_000, help="of the long prompt")
    options = parser.parse_args()
    exit_on_sigterm()
    with urllib.request.urlopen(options.url + "/v1/models") as response:
        model = json.load(response)["data"][0]
    meter = Meter(options.pid, options.rounds)

    def request(*messages: Json) -> Json:
        return {"model": model["id"], "messages": list(messages)}

    worst = 0.0
    with proxy(options.url) as proxied:
        ask(proxied, streamed(request(user("plain"))))  # the first request pays for imports and look-ups
        for thinking in (True, False) if options.tokens else ():
            long = streamed(request(user(script(options.tokens, thinking))) | ({} if thinking else THINKING_OFF))
            variants = [Variant("direct", options.url, long), Variant("through the proxy", proxied, long)]
            worst = max(worst, *meter.compare(f"long reply, thinking {'on' if thinking else 'off'}", variants, 1))
        for name, words in ("short", 1), ("long", options.prompt_tokens):
            short = streamed(request({"role": "system", "content": " on" * words}, user("delay=0 plain")))
            running = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}
            variants = [Variant("direct", options.url, short), Variant("running usage", options.url, short | running)]
            if model["owned_by"] == "vllm":
                variants.append(Variant("token ids", options.url, short | {"return_token_ids": True}))
            meter.compare(
                f"short reply, {name} prompt", [*variants, Variant("through the proxy", proxied, short)], BATCH
            )
    if worst > LIMIT:
        print(f"The proxy multiplies the server's work on a long reply by more than {LIMIT}.", file=sys.stderr)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
