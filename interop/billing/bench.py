"""What a check works with: a running server, its journal, and proxies that keep a usage log."""

import json
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from chat import Json
from journal import MARK
from processes import binary, free_port, serving

OPENER, CLOSER, END = 151667, 151668, 151645


class Tokens(NamedTuple):
    prompt: int = 0
    completion: int = 0
    reasoning: int = 0

    @classmethod
    def of(cls, line: Json) -> "Tokens":
        """Reads a line of the usage log, or a row of the bill."""
        return cls(*(line[f"{kind}_tokens"] or 0 for kind in cls._fields))


def add_up(counts: list[Tokens]) -> Tokens:
    return Tokens(*map(sum, zip(*counts, strict=True)))


class Proxy(NamedTuple):
    url: str
    reopen_log: Callable[[], None]


@dataclass(frozen=True)
class Bench:
    server: str
    url: str
    model: str
    journal: Path
    folder: Path
    seed: int

    @property
    def config(self) -> Path:
        return self.folder / "proxy.yaml"

    @property
    def usage_log(self) -> Path:
        return self.folder / "usage.jsonl"

    @contextmanager
    def proxy(self, settings: str = "") -> Iterator[Proxy]:
        """The usage log is complete once the block has ended."""
        address = f"127.0.0.1:{free_port()}"
        self.config.write_text(f"usage_log: {self.usage_log}\n{settings}")
        flags = "--upstream", self.url, "--listen", address, "--config", self.config
        with serving(f"http://{address}/thinkwire/healthz", binary(), *flags) as process:
            yield Proxy(f"http://{address}", lambda: process.send_signal(signal.SIGHUP))

    def generated(self) -> dict[str, Tokens]:
        """Waits until the engine is idle, and returns its tokens by the mark of each request."""
        size = -1
        while size != (size := self.journal.stat().st_size):
            time.sleep(7)  # longer than any generation
        generations: dict[str, list[Json]] = defaultdict(list)
        for line in self.journal.read_bytes().splitlines():
            if mark := MARK.search(line):
                generations[mark[0].decode()].append(json.loads(line))
        return {mark: tokens_of(lines) for mark, lines in generations.items()}


def tokens_of(generations: list[Json]) -> Tokens:
    """The client's prompt counts once, for all choices and for a continuation after a budget."""
    return Tokens(
        min(len(generation["prompt_token_ids"]) for generation in generations),
        sum(len(generation["token_ids"]) for generation in generations),
        sum(map(reasoning_of, generations)),
    )


def reasoning_of(generation: Json) -> int:
    ids = generation["token_ids"]
    if ids[:1] == [OPENER]:
        ids = ids[1:]
    elif not generation["prompt"].endswith("<think>\n"):
        return 0
    return next((position for position, token in enumerate(ids) if token in (CLOSER, END)), len(ids))
