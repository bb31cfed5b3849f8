"""Plays one choice's script token by token, and writes its line in the journal."""

import asyncio
import itertools
import json
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from script import read_script

# Resolved now, since the servers change their working directory.
JOURNAL = Path(name).resolve() if (name := os.environ.get("THINKWIRE_INTEROP_JOURNAL")) else None

# Takes a step's tokens and, on the last step, the end: stop, length or error.
Emit = Callable[[list[int], str | None], None]


def vllm_choice(request_id: str) -> int:
    """With n > 1, vLLM's frontends put the choice's index before each request id."""
    prefix = request_id.partition("_")[0]
    return int(prefix) if prefix.isdigit() else 0


@dataclass
class Generation:
    request_id: str
    choice: int
    tokenizer: Any
    prompt_ids: list[int]
    max_tokens: int
    stop_ids: Collection[int]
    details: dict[str, Any]  # the engine's own fields for the journal
    ids: list[int] = field(default_factory=list)
    ended: bool = False

    def start(self, emit: Emit) -> asyncio.Task[None]:
        task = asyncio.create_task(self.play(emit))
        task.add_done_callback(lambda _: task.cancelled() or task.result())  # logs an exception at once
        return task

    async def play(self, emit: Emit) -> None:
        script = read_script(self.tokenizer.decode(self.prompt_ids), self.choice)
        tokens = [t for piece in script.pieces for t in self.encode(piece)]
        pending = iter([*tokens, self.tokenizer.eos_token_id])
        for size in itertools.cycle(script.steps):
            await asyncio.sleep(script.delay)
            start, end = len(self.ids), None
            if start == script.fail_after:
                end = "error"
            while not end and len(self.ids) < start + size and len(self.ids) != script.fail_after:
                end = self.append(next(pending))
            if end:
                self.finish(end)  # first, so that the line is there when the client has its reply
            emit(self.ids[start:], end)
            if end:
                return

    def encode(self, piece: str) -> list[int]:
        if piece in getattr(self.tokenizer, "all_special_tokens", ()):  # Mistral's tokenizer would spell it out
            return [self.tokenizer.convert_tokens_to_ids(piece)]
        return list(self.tokenizer.encode(piece, add_special_tokens=False))

    def append(self, token: int) -> str | None:
        self.ids.append(token)
        if token == self.tokenizer.eos_token_id or token in self.stop_ids:
            return "stop"
        return "length" if len(self.ids) >= self.max_tokens else None

    def finish(self, end: str) -> None:
        if JOURNAL and not self.ended:
            line = {
                "request_id": self.request_id,
                "index": self.choice,
                "prompt": self.tokenizer.decode(self.prompt_ids),
                "prompt_token_ids": self.prompt_ids,
                "text": self.tokenizer.decode(self.ids),
                "token_ids": self.ids,
                "end": end,
                **self.details,
            }
            with JOURNAL.open("ab", buffering=0) as file:
                file.write(json.dumps(line).encode() + b"\n")
        self.ended = True
