"""Mixed requests, a third of them abandoned: the usage log must have what the engine generated."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from random import Random

from bench import Bench, Tokens, add_up
from case import APIS, CHAT, RESPONSES, Case
from chat import Json, sent
from request import PATHS, request_for

REQUESTS, CLIENTS = 1000, 8
STEP_MS = 200
# For each choice, between the proxy's hanging up and the engine's hearing of it.
MOST_IN_FLIGHT = 3
COMPLETIONS, STORED, BACKGROUND = "completions", "stored", "background"
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris"}}\n</tool_call>'

FINISHED, COUNTED, ESTIMATED, UNCOUNTED = GROUPS = (
    "Finished",
    "Abandoned, counted",
    "Abandoned, estimated",
    "Abandoned, uncounted",
)


@dataclass(frozen=True)
class Order:
    kind: str
    path: str
    body: Json
    mark: str
    leave_after: float | None  # seconds
    streams: bool  # from the backend, as docs/operation.md has it


def draw(bench: Bench, number: int) -> Order:
    rng = Random(f"{bench.seed}/{number}")
    kind = rng.choice([*APIS, *APIS, CHAT, COMPLETIONS, rng.choice([STORED, BACKGROUND])])
    stream, leaves = rng.random() < 0.5, number % 3 == 0
    # An abandoned reply goes on for longer than its client stays.
    words, delay = (12, STEP_MS) if leaves else (rng.randint(1, 12), 2)
    leave_after = rng.uniform(0.4, 2) if leaves else None
    tools, n = kind in APIS and rng.random() < 0.25, 2 if kind in (CHAT, COMPLETIONS) and rng.random() < 0.2 else 1
    script = f"think:so{' on' * rng.randint(0, words)}<|answer|>{CALL if tools else 'Four' + ' and' * words}"
    if kind == COMPLETIONS:
        mark = f"case-{uuid.uuid4().hex}"
        prompt = f"delay={delay} say:so{' on' * words} {mark}"
        body = {"model": bench.model, "prompt": prompt, "max_tokens": words, "n": n, "stream": stream}
        return Order(kind, "/v1/completions", body, mark, leave_after, stream)

    case = Case(script, hide=rng.random() < 0.3, tools=tools, n=n)
    request = request_for(case, kind if kind in APIS else RESPONSES, bench.model, stream, delay)
    body = request.body | {STORED: {"store": True}, BACKGROUND: {"store": True, "background": True}}.get(kind, {})
    if rng.random() < 0.5:
        body.pop("stream_options", None)
    streams = stream or (kind != STORED and not (tools and "tools" in bench.model))
    return Order(kind, PATHS[request.api], body, request.mark, leave_after, streams)


def place(url: str, order: Order) -> None:
    with sent(url, order.body, order.path, {"X-Request-Id": order.mark}) as connection:
        if order.leave_after is None:
            connection.getresponse().read()
        else:
            time.sleep(order.leave_after)


def group_of(order: Order, line: Json) -> str:
    if order.leave_after is None or line["outcome"] == "ok" or (order.kind == BACKGROUND and line["response_id"]):
        return FINISHED
    if line["completion_tokens"] is None:
        return UNCOUNTED
    return ESTIMATED if line["estimated"] else COUNTED


def agrees(order: Order, line: Json, truth: Tokens) -> bool:
    logged, in_flight = Tokens.of(line), MOST_IN_FLIGHT * order.body.get("n", 1)
    missing, group = truth.completion - logged.completion, group_of(order, line)
    if group == FINISHED:
        return logged == truth and truth.completion > 0
    if group == UNCOUNTED:
        return missing <= in_flight or not order.streams
    if group == ESTIMATED:
        return order.kind == STORED and logged.prompt == truth.prompt and 0 <= missing <= 2 * in_flight
    return logged.prompt == truth.prompt and 0 <= truth.reasoning - logged.reasoning <= missing <= in_flight


def check(bench: Bench) -> Iterator[str]:
    orders = [draw(bench, number) for number in range(REQUESTS)]
    with bench.proxy() as proxy, ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(partial(place, proxy.url), orders))
        generated = bench.generated()
    lines = [json.loads(text) for text in bench.usage_log.read_text().splitlines()]
    by_mark = {line["request_id"]: line for line in lines}
    if len(lines) != len(orders) or by_mark.keys() != {order.mark for order in orders}:
        yield f"{len(orders)} requests have {len(lines)} lines, with {len(by_mark)} ids"
        return

    groups: dict[str, list[tuple[Tokens, Tokens]]] = defaultdict(list)
    for order in orders:
        line, truth = by_mark[order.mark], generated.get(order.mark, Tokens())
        groups[group_of(order, line)].append((Tokens.of(line), truth))
        if not agrees(order, line, truth):
            yield f"{order.kind}: generated {truth} for {json.dumps(order.body)}, and logged {json.dumps(line)}"
    print("| Requests | Number | Prompt | Completion | Reasoning | Most missing of one |\n" + "| --- " * 6 + "|")
    for group in filter(groups.__contains__, GROUPS):
        logged, true = (add_up(list(side)) for side in zip(*groups[group], strict=True))
        sums = " | ".join(f"{have:,} of {want:,}" for have, want in zip(logged, true, strict=True))
        most = max(want.completion - have.completion for have, want in groups[group])
        print(f"| {group} | {len(groups[group])} | {sums} | {most} |")
    if len(groups[COUNTED]) < REQUESTS // 6:
        yield f"only {len(groups[COUNTED])} requests were abandoned while they were being counted"
