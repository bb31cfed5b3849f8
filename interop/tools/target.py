"""A scripted server, or a proxy in front of one, and what its engine did for a request."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from chat import Json, Reply, ask, streamed
from markup import markup
from processes import proxy, wait_for

Call = tuple[str, Json]

CLOSER_ID = 151668


@dataclass(frozen=True)
class Target:
    program: str
    profile: str
    url: str
    journal: Path

    @property
    def has_tool_parser(self) -> bool:
        return self.profile.endswith("tools")

    @property
    def opener(self) -> str:
        """Is what the model writes before its thought."""
        return "<think>\n" if self.profile.startswith("qwen3") else ""

    @contextmanager
    def proxied(self, config: str = "") -> Iterator["Target"]:
        with proxy(self.url, config) as url:
            yield replace(self, url=url)

    def markup(self, name: str, arguments: Json) -> str:
        return markup(self.profile, name, arguments)

    def block(self, thought: str) -> str:
        return f"{self.opener}{thought}\n</think>\n\n"

    def chat(self, script: str, stream: bool = False, **members: object) -> tuple[Reply, list[Json]]:
        """Also returns the engine's line for each choice, which a system message tells from others."""
        mark, start = f"{uuid.uuid4().int % 10**12:012}", self.journal.stat().st_size
        messages = [{"role": "system", "content": mark}, {"role": "user", "content": script}]
        body = {"model": self.profile, "messages": messages, **members}
        reply = ask(self.url, streamed(body) if stream else body)
        assert not reply.failed, f"status {reply.status}: {reply.raw[-300:]!r}"

        def lines() -> list[Json]:
            with self.journal.open("rb") as file:
                file.seek(start)
                found = [json.loads(line) for line in file if line.endswith(b"\n") and mark.encode() in line]
            return [line for line in found if line["sampling"].get("max_new_tokens") != 0]  # SGLang's prefill for n

        wait_for("the engine's journal", lambda: len(lines()) >= len(reply.choices))
        return reply, lines()

    def thought_tokens(self, lines: list[Json]) -> int:
        return sum(line["token_ids"].index(CLOSER_ID) - bool(self.opener) for line in lines)


def tool(name: str, strict: bool = False, **types: str) -> Json:
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types), "additionalProperties": False}
    function = {"name": name, "description": "A tool.", "parameters": schema}
    return {"type": "function", "function": function | ({"strict": True} if strict else {})}
