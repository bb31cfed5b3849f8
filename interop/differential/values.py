"""Compares replies as JSON values, ids and times apart."""

import http.client
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from chat import Json, sent

# These differ between two replies to one request.
FLEETING = {"id", "item_id", "call_id", "signature", "created", "created_at", "completed_at"}
# A stream gives these in pieces.
GROWING = {"content", "reasoning", "reasoning_content", "arguments", "delta", "text", "thinking", "partial_json"}
ABSENT = "(absent)"


@dataclass(frozen=True)
class Wire:
    status: int
    content_type: str
    text: str
    cut: bool

    def events(self) -> list[Json]:
        """Returns each event's fields, or the whole reply as the data of one."""
        if not self.content_type.startswith("text/event-stream"):
            return [{"data": value_of(self.text)}]
        blocks = [block.split("\n") for block in self.text.split("\n\n") if block]
        fields = [[line.partition(":") for line in block] for block in blocks]
        return [{name: value_of(text.strip()) for name, _, text in block} for block in fields]

    def value(self) -> Json:
        events = sorted(self.events(), key=choice_of)  # choices take turns as they like
        return {"status": self.status, "type": self.content_type, "cut": self.cut, "events": events}


def choice_of(event: Json) -> float:
    with suppress(LookupError, TypeError):
        return event["data"]["choices"][0]["index"]
    return math.inf


def fetch(url: str, path: str, body: Json) -> Wire:
    with sent(url, body, path) as connection:
        response = connection.getresponse()
        try:
            content, cut = response.read(), False
        except http.client.IncompleteRead as error:
            content, cut = error.partial, True
        return Wire(response.status, response.getheader("Content-Type", ""), content.decode(), cut)


def without_fingerprint(wire: Wire) -> Wire:
    """vLLM moves it from the finish to the usage's event, which goes only to a client that asked for that."""
    return replace(wire, text=re.sub(r',"system_fingerprint":"vllm-[^"]*"', "", wire.text))


def value_of(text: str) -> Any:
    def steady(members: Json) -> Json:
        return {key: type(value).__name__ if key in FLEETING else value for key, value in members.items()}

    with suppress(ValueError):
        return json.loads(text, object_hook=steady)
    return text


def differences(want: Any, got: Any, path: str = "") -> Iterator[str]:
    if isinstance(want, list) and isinstance(got, list):
        want, got = dict(enumerate(want)), dict(enumerate(got))
    if isinstance(want, dict) and isinstance(got, dict):
        for key in want | got:
            yield from differences(want.get(key, ABSENT), got.get(key, ABSENT), f"{path}.{key}")
    elif want != got or isinstance(want, bool) != isinstance(got, bool):
        yield f"{path}: {got!r:.200} for {want!r:.200}"


def without_empty(value: Any) -> Any:
    if isinstance(value, list):
        return [without_empty(item) for item in value]
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := without_empty(item)) not in (None, "", [], {})}
    return value


def joined(wire: Wire) -> Json:
    """Returns what a stream comes to, however it is cut: at each path the pieces in order, or the last value."""
    result: Json = wire.value() | {"events": None}

    def add(path: str, key: str, value: Any) -> None:
        if isinstance(value, dict):
            for name, member in value.items():
                if name != "sequence_number":
                    add(f"{path}{value.get('index', '')}.{name}", name, member)
        elif key in ("choices", "tool_calls") and isinstance(value, list):
            for item in value:
                add(path, key, item)
        elif isinstance(value, list) or (isinstance(value, str) and key in GROWING):
            result[path] = result[path] + value if path in result else value
        elif value is not None:
            result[path] = value

    for event in wire.events():
        add(event.get("event", ""), "", event)
    return dict(without_empty(result))
