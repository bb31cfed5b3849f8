"""Asks one question through each official SDK, and reduces the replies to one form."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anthropic
import openai
from anthropic.types import Message
from openai.types.responses import ResponseOutputItem, ResponseStreamEvent
from pydantic import TypeAdapter

Json = dict[str, Any]

RESPONSE_EVENT: TypeAdapter[Any] = TypeAdapter(ResponseStreamEvent)
RESPONSE_ITEMS: TypeAdapter[Any] = TypeAdapter(list[ResponseOutputItem])

CITY: Json = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@dataclass(frozen=True)
class Question:
    model: str
    text: str
    limit: int = 200
    tools: bool = False
    extra: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    blocks: list[tuple[str, str]]  # reasoning, answer or call, and its text
    count: int
    estimated: bool
    content: list[Json] = field(compare=False, repr=False)  # to send back


def reply_of(content: list[Json], usage: Json, key: str) -> Reply:
    details = usage["output_tokens_details"]
    return Reply([describe(block) for block in content], details[key], "reasoning_tokens_estimated" in details, content)


def describe(block: Json) -> tuple[str, str]:
    if block["type"] in ("function_call", "tool_use"):
        return "call", json.dumps(block["input"] if "input" in block else json.loads(block["arguments"]))
    parts = (block.get("summary") or []) + (block.get("content") or [])
    text = block.get("thinking", "") + block.get("text", "") + "".join(part["text"] for part in parts)
    return "reasoning" if block["type"] in ("reasoning", "thinking") else "answer", text


class Responses:
    """OpenAI's SDKs. `envelope` says whether the server's own response objects are fit to validate."""

    name = "responses"

    def __init__(self, url: str, envelope: bool) -> None:
        self.client = openai.OpenAI(base_url=url + "/v1", api_key="none", max_retries=0)
        self.envelope = envelope

    def request(self, question: Question, earlier: Reply | None = None) -> Json:
        turns: list[Json] = [{"role": "user", "content": question.text}]
        request = {"model": question.model, "max_output_tokens": question.limit, "temperature": 0}
        if question.tools:
            request["tools"] = [{"type": "function", "name": "get_weather", "parameters": CITY, "strict": False}]
        return request | {"input": turns + earlier.content + turns if earlier else turns}

    def reply(self, response: Json) -> Reply:
        RESPONSE_ITEMS.validate_python(response["output"])
        return reply_of(response["output"], response["usage"], "reasoning_tokens")

    def whole(self, question: Question, earlier: Reply | None = None) -> Reply:
        response = self.client.responses.create(**self.request(question, earlier), extra_body=question.extra)
        return self.reply(response.to_dict(warnings=False))

    def streams(self, question: Question) -> dict[str, Reply]:
        return {"events": self.validated(question), "python": self.python(question), "node": self.node(question)}

    def validated(self, question: Question) -> Reply:
        create = self.client.responses.with_streaming_response.create
        with create(**self.request(question), stream=True, extra_body=question.extra) as response:
            events = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]
        for event in events:
            if self.envelope or "response" not in event:
                RESPONSE_EVENT.validate_python(event)
        return self.reply(events[-1]["response"])

    def python(self, question: Question) -> Reply:
        gathered, final = "", None
        with self.client.responses.stream(**self.request(question), extra_body=question.extra) as stream:
            for event in stream:
                if event.type == "response.output_text.delta":
                    gathered = event.snapshot
                elif event.type == "response.output_text.done":
                    assert gathered == event.text, f"the deltas came to {gathered!r}, not {event.text!r}"
                elif event.type == "response.incomplete":
                    final = event.response
            return self.reply((final or stream.get_final_response()).to_dict(warnings=False))

    def node(self, question: Question) -> Reply:
        script, request = Path(__file__).with_name("accumulate.cjs"), self.request(question) | question.extra
        command = ["node", str(script), str(self.client.base_url), json.dumps(request)]
        return self.reply(json.loads(subprocess.check_output(command, timeout=120)))


class Messages:
    """Anthropic's SDK."""

    name = "messages"

    def __init__(self, url: str) -> None:
        self.client = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0)

    def request(self, question: Question, earlier: Reply | None = None) -> Json:
        turns: list[Json] = [{"role": "user", "content": question.text}]
        if earlier:
            turns += [{"role": "assistant", "content": earlier.content}, *turns]
        request = {"model": question.model, "max_tokens": question.limit, "messages": turns}
        if question.tools:
            request["tools"] = [{"name": "get_weather", "input_schema": CITY}]
        return request | {"extra_body": {"temperature": 0} | question.extra}

    def whole(self, question: Question, earlier: Reply | None = None) -> Reply:
        message: Json = self.client.messages.create(**self.request(question, earlier)).to_dict()
        Message.model_validate(message)
        return reply_of(message["content"], message["usage"], "thinking_tokens")

    def streams(self, question: Question) -> dict[str, Reply]:
        usage: Json = {}
        with self.client.messages.stream(**self.request(question)) as stream:
            for event in stream:
                if event.type == "message_delta":
                    usage = event.usage.to_dict()
            content: list[Json] = [block.to_dict() for block in stream.get_final_message().content]
        assert all(block["signature"] for block in content if block["type"] == "thinking"), "a block is not signed"
        return {"python": reply_of(content, usage, "thinking_tokens")}
