"""Holds a stream to each API's types and order, where the SDKs themselves let anything pass."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

from anthropic.types import RawMessageStreamEvent
from openai.types.responses import ResponseStreamEvent
from pydantic import Field, TypeAdapter

from conversation import Json

RESPONSE_EVENT: TypeAdapter[Any] = TypeAdapter(Annotated[ResponseStreamEvent, Field(discriminator="type")])
MESSAGE_EVENT: TypeAdapter[Any] = TypeAdapter(Annotated[RawMessageStreamEvent, Field(discriminator="type")])


def parse(lines: Iterable[str]) -> list[Json]:
    events, name = [], None
    for line in lines:
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            events.append(json.loads(line.removeprefix("data: ")))
            assert events[-1]["type"] == name, f"an event named {name} holds {events[-1]}"
    return events


def item_text(item: Json) -> str:
    """Returns what the deltas of an output item must add up to."""
    parts = (item.get("summary") or []) + (item.get("content") or [])
    return item.get("arguments", "") + item.get("input", "") + "".join(part["text"] for part in parts)


def check_response_events(events: list[Json]) -> None:
    for event in events:
        RESPONSE_EVENT.validate_json(json.dumps(event), strict=True)
    numbers = [event["sequence_number"] for event in events]
    assert numbers == list(range(len(events))), f"the sequence numbers are {numbers}"
    assert events[0]["type"] == "response.created", f"the stream starts with {events[0]}"

    ids: list[str] = []
    gathered: defaultdict[int, str] = defaultdict(str)
    done: dict[int, Json] = {}
    for event in events:
        index = event.get("output_index")
        if index is None:
            continue
        assert index not in done, f"{event} follows the end of its item"
        if event["type"] == "response.output_item.added":
            assert index == len(ids), f"{event} follows {len(ids)} items"
            ids.append(event["item"]["id"])
        assert ids[index] == (event.get("item_id") or event["item"]["id"]), f"{event} names another item"
        gathered[index] += event.get("delta", "")
        if event["type"] == "response.output_item.done":
            done[index] = event["item"]
            assert gathered[index] == item_text(done[index]), f"the deltas came to {gathered[index]!r} for {event}"
    output = events[-1]["response"]["output"]
    assert [done.get(index) for index in range(len(ids))] == output, f"the items were {done}, the output is {output}"


def check_message_events(events: list[Json]) -> None:
    events = [event for event in events if event != {"type": "ping"}]
    for event in events:
        MESSAGE_EVENT.validate_json(json.dumps(event), strict=True)
    types = [event["type"] for event in events]
    assert types[:1] + types[-2:] == ["message_start", "message_delta", "message_stop"], f"the events are {types}"

    index, is_open = 0, False
    for event in events[1:-2]:
        starts, stops = event["type"] == "content_block_start", event["type"] == "content_block_stop"
        assert event["index"] == index and starts != is_open, f"{event} is out of order"
        index, is_open = index + stops, not stops
    assert not is_open, "the last block is not closed"
