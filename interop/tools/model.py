"""A real model under llama.cpp completes a tool loop, with no script and no grammar."""

import json

from chat import Json, ask, streamed
from client import expect
from target import tool

WEATHER = tool("get_weather", city="string")
WEATHER["function"]["description"] = "Returns the weather in a city."


def check_loop(url: str, stream: bool) -> None:
    messages: list[Json] = [{"role": "user", "content": "What is the weather in Paris?"}]
    body = {"model": "smol", "messages": messages, "tools": [WEATHER], "max_tokens": 48}

    first = ask(url, streamed(body) if stream else body)
    assert not first.failed, first.raw
    [choice] = first.choices
    got = (choice.answer.strip(), choice.called(), choice.finish)
    expect("the first reply", got, ("", [("get_weather", {"city": "Paris"})], "tool_calls"))

    [(name, arguments)] = choice.calls.values()
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
    messages.append({"role": "tool", "tool_call_id": "c", "content": json.dumps({"celsius": 23, "sky": "clear"})})
    second = ask(url, streamed(body) if stream else body)
    assert not second.failed, second.raw
    [choice] = second.choices
    expect(f"the answer {choice.answer!r}", ("23" in choice.answer, choice.calls, choice.finish), (True, {}, "stop"))
