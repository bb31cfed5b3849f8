"""Speaks Messages through Anthropic's SDK."""

import json

import anthropic
from anthropic.types import Message

import events
from conversation import PNG, TOOL, TOOL_SCHEMA, Block, Call, Json, Reply, Turn

FINISHES = {"end_turn": "end", "tool_use": "calls", "max_tokens": "length", "stop_sequence": "stop:"}
INPUT_TOKENS = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"


def block_of(block: Json) -> Block:
    if block["type"] == "tool_use":
        return Call(block["name"], block["input"]).block()
    if block["type"] == "thinking":
        assert block["signature"], f"{block} is not signed"
        return Block("reasoning", block["thinking"])
    return Block("answer", block["text"])


def reply_of(message: Json, wire: object) -> Reply:
    content, usage = message["content"], message["usage"]
    return Reply(
        blocks=[block_of(block) for block in content],
        finish=FINISHES[message["stop_reason"]] + (message["stop_sequence"] or ""),
        input_tokens=sum(usage.get(name) or 0 for name in INPUT_TOKENS),
        reasoning_tokens=usage["output_tokens_details"]["thinking_tokens"],
        estimated=usage["output_tokens_details"].get("reasoning_tokens_estimated", False),
        content=content,
        call_ids=[block["id"] for block in content if block["type"] == "tool_use"],
        wire=json.dumps(wire),
    )


def arguments(request: Json) -> Json:
    """Returns the SDK's required arguments, and the whole request beside them, since it may have extensions."""
    return {name: request[name] for name in ("model", "messages", "max_tokens")} | {"extra_body": request}


class Messages:
    name = "messages"
    tools: Json = {"tools": [{"name": TOOL, "input_schema": TOOL_SCHEMA}]}
    thinking_off: Json = {"thinking": {"type": "disabled"}}
    image: Json = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}

    def __init__(self, url: str) -> None:
        self.client = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0, timeout=120)

    def request(self, model: str, history: list[Json], limit: int) -> Json:
        return {"model": model, "messages": history, "max_tokens": limit, "temperature": 0}

    def system(self, text: str) -> Json:
        return {"system": text}

    def schema(self, schema: Json) -> Json:
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    def stop(self, text: str) -> Json:
        return {"stop_sequences": [text]}

    def budget(self, tokens: int) -> Json:
        return {"thinking": {"type": "enabled", "budget_tokens": tokens}}

    def user(self, text: str, *parts: Json) -> list[Json]:
        return [{"role": "user", "content": [*parts, {"type": "text", "text": text}] if parts else text}]

    def assistant(self, turn: Turn, call_ids: list[str]) -> list[Json]:
        content: list[Json] = [{"type": "thinking", "thinking": turn.thought, "signature": "made-up"}]
        if turn.answer:
            content.append({"type": "text", "text": turn.answer})
        for call_id, call in zip(call_ids, turn.calls, strict=True):
            content.append({"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments})
        return [{"role": "assistant", "content": content}]

    def resend(self, reply: Reply) -> list[Json]:
        return [{"role": "assistant", "content": reply.content}]

    def results(self, call_ids: list[str], results: list[str] | list[list[Json]]) -> list[Json]:
        pairs = zip(call_ids, results, strict=True)
        content = [{"type": "tool_result", "tool_use_id": call_id, "content": result} for call_id, result in pairs]
        return [{"role": "user", "content": content}]

    def whole(self, request: Json) -> Reply:
        message = self.client.messages.create(**arguments(request)).to_dict(warnings=False)
        Message.model_validate_json(json.dumps(message), strict=True)
        return reply_of(message, message)

    def streams(self, request: Json) -> dict[str, Reply]:
        wire = self.events(request)
        with self.client.messages.stream(**arguments(request)) as stream:
            message = stream.get_final_message().to_dict(warnings=False)
        return {"Python's accumulator": reply_of(message, wire)}

    def events(self, request: Json) -> list[Json]:
        with self.client.messages.with_streaming_response.create(**arguments(request), stream=True) as response:
            stream = events.parse(response.iter_lines())
        events.check_message_events(stream)
        return stream
