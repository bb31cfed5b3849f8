"""Sends a request on any API, and gathers its reply, streamed or whole, into one shape."""

import http.client
import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from case import CHAT, MESSAGES, RESPONSES
from chat import Json, sent
from request import PATHS, Request


@dataclass
class Call:
    name: str = ""
    arguments: str = ""


@dataclass
class Choice:
    reasoning: str = ""
    answer: str = ""
    calls: dict[int, Call] = field(default_factory=lambda: defaultdict(Call))
    ids: list[int] = field(default_factory=list)
    logprobs: list[str] = field(default_factory=list)
    running_counts: list[int] = field(default_factory=list)  # the exact ones
    stop_reason: str | None = None
    stop_string: str | None = None  # only Messages names it


@dataclass
class Reply:
    raw: str
    error: str = ""
    choices: dict[int, Choice] = field(default_factory=lambda: defaultdict(Choice))
    prompt: int | None = None
    total: int | None = None  # of the generated tokens
    both: int | None = None
    count: int | None = None
    estimated: bool = False
    has_prompt_ids: bool = False

    def take_usage(self, usage: Json | None) -> None:
        if usage:
            details = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or usage
            self.prompt, self.both = usage.get("prompt_tokens", usage.get("input_tokens")), usage.get("total_tokens")
            if self.prompt is not None:
                self.prompt += usage.get("cache_read_input_tokens", 0)  # which Messages counts apart
            self.total = usage.get("completion_tokens", usage.get("output_tokens"))
            self.count = details.get("reasoning_tokens", details.get("thinking_tokens"))
            self.estimated = bool(details.get("reasoning_tokens_estimated"))


def ask(url: str, request: Request, headers: dict[str, str] | None = None) -> Reply:
    try:
        with sent(url, request.body, PATHS[request.api], headers) as connection:
            response = connection.getresponse()
            status, raw = response.status, response.read().decode()
    except (OSError, http.client.HTTPException, UnicodeDecodeError) as error:
        return Reply("", repr(error))
    if status != 200:
        return Reply(raw, f"status {status}: {message_of(raw)}")
    reply = Reply(raw)
    data = [line.removeprefix("data:").strip() for line in raw.split("\n") if line.startswith("data:")]
    for text in data if request.body["stream"] else [raw]:
        if text != "[DONE]":
            read_event(reply, request.api, text)
    return reply


def message_of(text: str) -> str:
    """Returns an error's message, which is the same in each API's envelope."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        error = json.loads(text)
        text = str(error.get("error", error)["message"])
    return text[:200]


def read_event(reply: Reply, api: str, text: str) -> None:
    try:
        event = json.loads(text)
        if event.get("error") or event.get("type") in ("error", "response.failed"):
            reply.error = f"error event: {message_of(text)}"
        READERS[api](reply, event)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        reply.error = f"unreadable event, {error!r}: {text[:200]}"


def read_chat(reply: Reply, event: Json) -> None:
    reply.take_usage(event.get("usage"))
    items, dynamo = event.get("choices") or [], event.get("nvext") or {}
    reply.has_prompt_ids |= any(part.get("prompt_token_ids") for part in (event, dynamo, *items))
    for part in dynamo, dynamo.get("engine_data") or {}:
        reply.choices[0].ids += part.get("completion_token_ids") or []
    for item in items:
        choice, part = reply.choices[item["index"]], item.get("delta") or item.get("message") or {}
        choice.reasoning += part.get("reasoning_content") or part.get("reasoning") or ""
        choice.answer += part.get("content") or ""
        choice.stop_reason = item.get("finish_reason") or choice.stop_reason
        choice.ids += item.get("token_ids") or item.get("response_token_ids") or []
        choice.logprobs += tokens((item.get("logprobs") or {}).get("content"))
        if "delta" in item and event.get("usage") and reply.count is not None and not reply.estimated:
            choice.running_counts.append(reply.count)
        for position, piece in enumerate(part.get("tool_calls") or []):
            call, function = choice.calls[piece["index"] if "delta" in item else position], piece.get("function") or {}
            call.name += function.get("name") or ""
            call.arguments += function.get("arguments") or ""


def read_responses(reply: Reply, event: Json) -> None:
    choice, kind = reply.choices[0], event.get("type", "")
    if kind == "response.reasoning_text.delta":
        choice.reasoning += event["delta"]
    elif kind == "response.output_text.delta":
        choice.answer += event["delta"]
        choice.logprobs += tokens(event.get("logprobs"))
    elif kind == "response.output_item.added" and event["item"]["type"] == "function_call":
        choice.calls[event["output_index"]].name = event["item"]["name"]
    elif kind == "response.function_call_arguments.delta":
        choice.calls[event["output_index"]].arguments += event["delta"]
    response = event.get("response", event)
    reply.take_usage(response.get("usage"))
    if "status" in response:
        choice.stop_reason = " ".join([response["status"], *(response["incomplete_details"] or {}).values()])
    for position, item in enumerate(event.get("output") or []):
        parts = item.get("content") or []
        if item["type"] == "reasoning":
            choice.reasoning += "".join(part["text"] for part in parts)
        elif item["type"] == "message":
            choice.answer += "".join(part["text"] for part in parts)
            choice.logprobs += [token for part in parts for token in tokens(part.get("logprobs"))]
        elif item["type"] == "function_call":
            choice.calls[position] = Call(item["name"], item["arguments"])


def read_messages(reply: Reply, event: Json) -> None:
    choice = reply.choices[0]
    reply.take_usage(event.get("usage"))
    if "stop_reason" in (ending := event.get("delta", event)):
        choice.stop_reason, choice.stop_string = ending["stop_reason"], ending["stop_sequence"]
    streamed = [(event.get("index", 0), event[key]) for key in ("content_block", "delta") if key in event]
    for index, block in [*streamed, *enumerate(event.get("content") or [])]:
        choice.reasoning += block.get("thinking") or ""
        choice.answer += block.get("text") or ""
        if block.get("type") == "tool_use":
            choice.calls[index] = Call(block["name"], arguments_of(block["input"]))
        elif block.get("partial_json"):
            choice.calls[index].arguments += block["partial_json"]


def arguments_of(tool_input: Json) -> str:
    """Messages has only objects, and wraps arguments that are none."""
    return tool_input.get("INVALID_JSON") or json.dumps(tool_input, ensure_ascii=False) if tool_input else ""


def tokens(logprobs: list[Json] | None) -> list[str]:
    return [entry["token"] for entry in logprobs or []]


READERS = {CHAT: read_chat, RESPONSES: read_responses, MESSAGES: read_messages}
