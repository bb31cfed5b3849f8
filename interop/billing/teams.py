"""Three teams with their own hiding and budgets, and a rotated log: the bill must be the engine's to the token."""

import gzip
import hashlib
import itertools
import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from random import Random

from bench import Bench, Proxy, Tokens, add_up
from case import APIS, MESSAGES, Case
from processes import binary, wait_for
from replies import Reply, ask
from request import Request, request_for

ROUNDS, CLIENTS = 5, 24
# The steps are so far apart that the engine hears of a cut before its next, and no token is in flight.
STEP, STEP_MS = 8, 700
PROMPT_PRICE, COMPLETION_PRICE = Decimal("0.30"), Decimal("1.20")

# With a message the proxy keeps each budget itself. The scripted engine would ignore one.
SETTINGS = f"""
require_key: true
models: [{{match: "*", price: {{prompt: {PROMPT_PRICE}, completion: {COMPLETION_PRICE}}}}}]
keys:
  - name: customers
    sha256: {hashlib.sha256(b"key-of-customers").hexdigest()}
    stages:
      include_reasoning: {{default: false, enforce: true}}
      thinking_budget: {{max_tokens: 6, message: " Enough."}}
  - name: support
    key: key-of-support
    stages:
      include_reasoning: {{default: false}}
      thinking_budget: {{max_tokens: 14, message: " Enough."}}
  - name: research
    key: key-of-research
"""
BUDGETS = {"customers": 6, "support": 14, "research": None}


@dataclass(frozen=True)
class Order:
    team: str
    request: Request
    words: int  # of the thought

    def place(self, url: str) -> Reply:
        key = f"key-of-{self.team}"
        header = {"X-Api-Key": key} if self.request.api == MESSAGES else {"Authorization": f"Bearer {key}"}
        return ask(url, self.request, header)

    def faults(self, reply: Reply, truth: Tokens) -> Iterator[str]:
        budget = BUDGETS[self.team]
        may_see = {"customers": False, "support": "include_reasoning" in self.request.body, "research": True}[self.team]
        if reply.error or reply.choices[0].answer.strip() != "Four." or ("ponder" in reply.raw) != may_see:
            yield f"{self.team} got {reply.raw}"
        if not min(self.words, budget or self.words) <= truth.reasoning <= (budget or self.words) + STEP:
            yield f"{self.team} thought for {truth.reasoning} tokens of {self.words}"
        if Tokens(reply.prompt or 0, reply.total or 0, reply.count or 0) != truth:
            yield f"generated {truth}, and {self.team} got {reply.raw}"


def draw_orders(bench: Bench) -> Iterator[Order]:
    rng = Random(bench.seed)
    for _, team, api, stream in itertools.product(range(ROUNDS), BUDGETS, APIS, (True, False)):
        words = rng.choice([2, 30, 40])
        case = Case(f"think:I{' ponder' * (words - 1)}<|answer|>Four.", steps=(STEP,))
        request = request_for(case, api, bench.model, stream, STEP_MS)
        if rng.random() < 0.5:
            request.body["include_reasoning"] = True
        yield Order(team, request, words)


def rotate(bench: Bench, proxy: Proxy) -> Path:
    wait_for("a line in the usage log", lambda: bench.usage_log.stat().st_size)
    rotated = bench.usage_log.rename(bench.folder / "usage.jsonl.1")
    proxy.reopen_log()
    return rotated


def check(bench: Bench) -> Iterator[str]:
    orders = list(draw_orders(bench))
    with bench.proxy(SETTINGS) as proxy, ThreadPoolExecutor(CLIENTS) as pool:
        stranger = replace(orders[0], team="nobody").place(proxy.url)
        pending = pool.map(lambda order: order.place(proxy.url), orders)
        replies = list(itertools.islice(pending, len(orders) // 3))
        rotated = rotate(bench, proxy)
        replies += pending
        generated = bench.generated()
    if not stranger.error.startswith("status 401") or not bench.usage_log.stat().st_size:
        yield f"a stranger got {stranger.raw}, or the new log is empty"
    for order, reply in zip(orders, replies, strict=True):
        yield from order.faults(reply, generated.get(order.request.mark, Tokens()))

    packed = bench.folder / "usage.jsonl.1.gz"
    packed.write_bytes(gzip.compress(rotated.read_bytes()))
    flags = "--config", str(bench.config), "--by", "team", "--format", "json"
    bill = json.loads(subprocess.check_output([binary(), "bill", *flags, packed, bench.usage_log]))
    rows = {row["team"]: row for row in bill["rows"]}
    for team in BUDGETS:
        counts = [generated.get(order.request.mark, Tokens()) for order in orders if order.team == team]
        truth, row = add_up(counts), rows[team]
        cost = (truth.prompt * PROMPT_PRICE + truth.completion * COMPLETION_PRICE) / 10**6
        print(f"{team}: {len(counts)} requests generated {truth}, and the bill has {Tokens.of(row)} for {row['cost']}")
        billed = row["requests"], row["estimated_requests"], Tokens.of(row), Decimal(row["cost"])
        if billed != (len(counts), 0, truth, cost):
            yield f"the bill has {row}"
    if Tokens.of(bill["total"]) != add_up([Tokens.of(rows[team]) for team in BUDGETS]):
        yield f"the bill has tokens of no team: {bill}"
