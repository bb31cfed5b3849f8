"""Makes chat requests, and reads what a scripted engine did for them."""

import json
import urllib.error
import urllib.request
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from processes import PATIENCE, wait_for

Json = dict[str, Any]


@dataclass
class Reply:
    """The first choice of a reply, streamed or whole."""

    reasoning: str = ""
    content: str = ""
    finish: str | None = None
    calls: list[list[str]] = field(default_factory=list)  # name and arguments
    usage: Json = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)

    @property
    def count(self) -> int | None:
        """Returns the reasoning tokens, if they are exact."""
        details = self.usage["completion_tokens_details"]
        return None if details.get("reasoning_tokens_estimated") else int(details["reasoning_tokens"])

    def add(self, event: Json) -> None:
        if "error" in event:
            raise AssertionError(event)
        self.ids.add(event["id"])
        self.usage = event.get("usage") or self.usage
        for choice in event["choices"][:1]:
            message = choice.get("delta") or choice.get("message") or {}
            self.reasoning += message.get("reasoning_content") or message.get("reasoning") or ""
            self.content += message.get("content") or ""
            self.finish = choice.get("finish_reason") or self.finish
            for call in message.get("tool_calls") or []:
                if name := call["function"].get("name"):
                    self.calls.append([name, ""])
                self.calls[-1][1] += call["function"].get("arguments") or ""


@dataclass(frozen=True)
class Client:
    url: str
    model: str
    journal: Path

    def chat(self, message: str, *, earlier: Sequence[Json] = (), later: Sequence[Json] = (), **members: Any) -> Reply:
        body = {"model": self.model, "messages": [*earlier, {"role": "user", "content": message}, *later], **members}
        if body.get("stream"):
            body["stream_options"] = {"include_usage": True}
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/v1/chat/completions", json.dumps(body).encode(), headers)
        try:
            with urllib.request.urlopen(request, timeout=PATIENCE) as response:
                text = response.read().decode()
        except urllib.error.HTTPError as error:
            raise AssertionError(f"status {error.code}: {error.read().decode()}") from None
        events = [line.removeprefix("data: ") for line in text.split("\n") if line.startswith("data: {")]
        reply = Reply()
        for event in events if body.get("stream") else [text]:
            reply.add(json.loads(event))
        return reply

    def journaled(self, message: str, generations: int = 1, **members: Any) -> tuple[Reply, list[Json]]:
        """Also returns the engine's lines for the request, which a system message tells from others."""
        mark = f"{uuid.uuid4().int % 10**12:012}"
        reply = self.chat(message, earlier=[{"role": "system", "content": mark}], **members)

        def lines() -> list[Json]:
            complete = self.journal.read_text().split("\n")[:-1]
            return sorted((json.loads(line) for line in complete if mark in line), key=lambda line: len(line["prompt"]))

        wait_for("the engine's journal", lambda: len(lines()) >= generations)
        return reply, lines()


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"{what}: got {got!r}, want {want!r}")
