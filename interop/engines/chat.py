"""Sends a chat request and gathers its reply, streamed or whole, into one shape."""

import http.client
import json
import urllib.parse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from processes import PATIENCE

Json = dict[str, Any]


@dataclass
class Choice:
    reasoning: str = ""
    answer: str = ""
    calls: dict[int, list[str]] = field(default_factory=dict)  # name and arguments
    finish: str | None = None
    logprobs: list[str] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)

    def add(self, part: Json) -> None:
        delta = part.get("delta") or part.get("message") or {}
        self.reasoning += delta.get("reasoning") or delta.get("reasoning_content") or ""
        self.answer += delta.get("content") or ""
        for position, call in enumerate(delta.get("tool_calls") or []):
            known = self.calls.setdefault(call["index"] if "delta" in part else position, ["", ""])
            known[0] += call["function"].get("name") or ""
            known[1] += call["function"].get("arguments") or ""
        self.finish = part.get("finish_reason") or self.finish
        self.logprobs += [entry["token"] for entry in (part.get("logprobs") or {}).get("content") or []]
        self.ids += part.get("token_ids") or part.get("response_token_ids") or []

    def called(self) -> list[tuple[str, Json]]:
        return [(name, json.loads(arguments)) for name, arguments in self.calls.values()]


class Reply:
    def __init__(self, status: int, raw: str) -> None:
        self.status, self.raw = status, raw
        data = [line.removeprefix("data:").strip() for line in raw.split("\n") if line.startswith("data:")]
        self.objects: list[Json] = [json.loads(text) for text in data or [raw] if text != "[DONE]"]
        self.failed = status != 200 or any("error" in item for item in self.objects)
        self.usage: Json = next((item["usage"] for item in reversed(self.objects) if item.get("usage")), {})
        details = self.usage.get("completion_tokens_details") or {}
        self.count: int | None = details.get("reasoning_tokens")
        self.estimated = bool(details.get("reasoning_tokens_estimated"))
        choices: dict[int, Choice] = {}
        for item in self.objects:
            for part in item.get("choices") or []:
                choices.setdefault(part["index"], Choice()).add(part)
        self.choices = [choices[index] for index in sorted(choices)]


@contextmanager
def sent(
    url: str, body: Json, path: str = "/v1/chat/completions", headers: dict[str, str] | None = None
) -> Iterator[http.client.HTTPConnection]:
    with closing(http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json", **(headers or {})})
        yield connection


def ask(url: str, body: Json) -> Reply:
    with sent(url, body) as connection:
        response = connection.getresponse()
        try:
            return Reply(response.status, response.read().decode())
        except http.client.IncompleteRead as cut:
            reply = Reply(response.status, cut.partial.decode())
            if not reply.failed:
                raise
            return reply


def streamed(body: Json) -> Json:
    return body | {"stream": True, "stream_options": {"include_usage": True}}
