"""The request that says a case on each API."""

import uuid
from dataclasses import dataclass

from case import CHAT, MESSAGES, RESPONSES, Case
from chat import Json

PATHS = {CHAT: "/v1/chat/completions", RESPONSES: "/v1/responses", MESSAGES: "/v1/messages"}
TOOL = {"name": "get_weather", "description": "Weather"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
AMPLE_TOKENS = 4000  # Messages must have a limit


@dataclass(frozen=True)
class Request:
    api: str
    body: Json
    mark: str  # the system message, which finds the request's lines in the journal


def request_for(case: Case, api: str, model: str, stream: bool, delay: int = 2) -> Request:
    """delay is the time in milliseconds that each of the engine's steps takes."""
    if case.budget is not None:
        delay = max(delay, 25)  # a busy server joins steps that come faster, and the cut is then late
    mark, text = f"case-{uuid.uuid4().hex}", f"delay={delay} step={','.join(map(str, case.steps))} {case.script}"
    body: Json = {"model": model, "stream": stream}
    if api == CHAT:
        body |= chat_fields(case, mark, text, stream)
    elif api == RESPONSES:
        body |= responses_fields(case, mark, text)
    else:
        body |= messages_fields(case, mark, text)
    return Request(api, body | reasoning_fields(case, api), mark)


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
    if case.unparsed_calls:
        body["tool_choice"] = "none"
    if case.logprobs:
        body |= {"logprobs": True, "top_logprobs": 1}
    if case.n > 1:
        body["n"] = case.n
    if case.schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}
    return body | case.id_fields


def responses_fields(case: Case, mark: str, text: str) -> Json:
    # A response that the server would store is served from the server's own route.
    body: Json = {"instructions": mark, "input": text, "store": False}
    if case.max_tokens:
        body["max_output_tokens"] = case.max_tokens
    if case.stop:
        body["stop"] = [case.stop]  # an extension of vLLM's and SGLang's
    if case.tools:
        body["tools"] = [{**TOOL, "type": "function", "parameters": SCHEMA, "strict": False}]
    if case.logprobs:
        body |= {"include": ["message.output_text.logprobs"], "top_logprobs": 1}
    if case.schema:
        body["text"] = {"format": {"type": "json_schema", "name": "a", "schema": SCHEMA}}
    return body


def messages_fields(case: Case, mark: str, text: str) -> Json:
    body: Json = {
        "system": mark,
        "messages": [{"role": "user", "content": text}],
        "max_tokens": case.max_tokens or AMPLE_TOKENS,
    }
    if case.stop:
        body["stop_sequences"] = [case.stop]
    if case.tools:
        body["tools"] = [{**TOOL, "input_schema": SCHEMA}]
    if case.schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": SCHEMA}}
    return body


def reasoning_fields(case: Case, api: str) -> Json:
    """Says hiding, the thinking switch and the budget. What an API has no words for is said in vLLM's."""
    body: Json = {}
    if case.hide:
        body["include_reasoning"] = False
    if case.thinking is not None:
        body["chat_template_kwargs"] = {"enable_thinking": case.thinking}
    if case.budget is not None:
        body["thinking_token_budget"] = case.budget
    if not case.own_members or not body or api == CHAT:
        return body
    return in_responses_words(case, body) if api == RESPONSES else in_messages_words(case, body)


def in_responses_words(case: Case, body: Json) -> Json:
    reasoning: Json = {}
    if case.thinking is False:
        del body["chat_template_kwargs"]
        reasoning["effort"] = "none"
    if case.hide:
        del body["include_reasoning"]
        reasoning["exclude"] = True
    if case.budget is not None:
        reasoning["max_tokens"] = body.pop("thinking_token_budget")
    return body | {"reasoning": reasoning}


def in_messages_words(case: Case, body: Json) -> Json:
    if case.thinking is False:
        del body["chat_template_kwargs"]
        return body | {"thinking": {"type": "disabled"}}
    thinking: Json = {"type": "adaptive"} if case.budget is None else {"type": "enabled", "budget_tokens": case.budget}
    return {"thinking": thinking | ({"display": "omitted"} if case.hide else {})}
