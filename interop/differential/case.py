"""One case: what the model writes, what the client asks for, and the request that says both on each API."""

import uuid
from dataclasses import dataclass, field

from chat import Json

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
TOOL = {"name": "get_weather", "description": "Weather"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@dataclass
class Case:
    api: str = "chat"
    script: str = "plain"  # in the language of ../servers/README.md
    shape: str = "usual"  # how the script lays the reply out
    steps: tuple[int, ...] = (1,)
    hide: bool = False
    thinking_off: bool = False
    max_tokens: int | None = None
    stop: str | None = None
    tools: bool = False
    logprobs: bool = False
    n: int = 1
    running_usage: bool = False
    id_fields: Json = field(default_factory=dict)  # the backend's own way to ask for token ids
    schema: bool = False
    budget: int | None = None


@dataclass(frozen=True)
class Request:
    api: str
    body: Json
    mark: str  # the system message, which finds the request's lines in the journal


def request_for(case: Case, model: str, stream: bool) -> Request:
    mark, text = f"case-{uuid.uuid4().hex}", f"step={','.join(map(str, case.steps))} {case.script}"
    body: Json = {"model": model, "stream": stream}
    if case.hide:
        body["include_reasoning"] = False
    if case.thinking_off:
        body["chat_template_kwargs"] = {"enable_thinking": False}
    if case.api == "chat":
        body |= chat_fields(case, mark, text, stream)
    elif case.api == "responses":
        body |= responses_fields(case, mark, text)
    else:
        body |= messages_fields(case, mark, text)
    return Request(case.api, body, mark)


def chat_fields(case: Case, mark: str, text: str, stream: bool) -> Json:
    body: Json = {"messages": [{"role": "system", "content": mark}, {"role": "user", "content": text}]}
    if stream:
        body["stream_options"] = {"include_usage": True}
        if case.running_usage:
            body["stream_options"]["continuous_usage_stats"] = True
    if case.max_tokens:
        body["max_tokens"] = case.max_tokens
    if case.stop:
        body["stop"] = [case.stop]
    if case.tools:
        body["tools"] = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
    if case.logprobs:
        body |= {"logprobs": True, "top_logprobs": 1}
    if case.n > 1:
        body["n"] = case.n
    if case.schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}
    if case.budget is not None:
        body["thinking_token_budget"] = case.budget
    return body | case.id_fields


def responses_fields(case: Case, mark: str, text: str) -> Json:
    body: Json = {"instructions": mark, "input": text, "store": False}
    if case.max_tokens:
        body["max_output_tokens"] = case.max_tokens
    if case.tools:
        body["tools"] = [{**TOOL, "type": "function", "parameters": SCHEMA, "strict": False}]
    if case.logprobs:
        body |= {"include": ["message.output_text.logprobs"], "top_logprobs": 1}
    return body


def messages_fields(case: Case, mark: str, text: str) -> Json:
    body: Json = {
        "system": mark,
        "messages": [{"role": "user", "content": text}],
        "max_tokens": case.max_tokens or 4000,
    }
    if case.stop:
        body["stop_sequences"] = [case.stop]
    if case.tools:
        body["tools"] = [{**TOOL, "input_schema": SCHEMA}]
    return body
