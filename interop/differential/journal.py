"""Follows a scripted engine's journal, and finds the generations of a request."""

import json
import re
import threading
from collections import defaultdict
from pathlib import Path

from chat import Json
from processes import wait_for

MARK = re.compile(rb"case-[0-9a-f]{32}")


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.Lock()
        self.offset = path.stat().st_size if path.exists() else 0
        self.unclaimed: dict[str, list[Json]] = defaultdict(list)

    def generations(self, mark: str, least: int) -> list[Json]:
        """Returns each choice in order, and a continuation after what it continues."""

        def written() -> bool:
            with self.lock:
                self.read_new_lines()
                return len(self.unclaimed[mark]) >= least

        # The line of an aborted generation can come after the client has its reply.
        wait_for(f"{least} generations of the request in {self.path}", written, 10)
        with self.lock:
            return sorted(self.unclaimed.pop(mark), key=lambda line: (line["index"], len(line["prompt"])))

    def read_new_lines(self) -> None:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self.offset)
            *lines, _ = file.read().split(b"\n")
        for line in lines:
            self.offset += len(line) + 1
            if mark := MARK.search(line):
                generation = json.loads(line)
                if generation["sampling"].get("max_new_tokens") != 0:  # SGLang's prefill pass for n
                    self.unclaimed[mark[0].decode()].append(generation)
