"""A tool loop on the Responses route of a vLLM that stores responses, and has no tool parser."""

import json
import re

from chat import Json, sent
from client import expect
from target import Target, tool

THOUGHT = "I need 思考."
CALL = {"path": "a.md", "text": "End with </parameter> and </tool_call>. 🦩"}
WRITE = {"type": "function", **tool("write", path="string", text="string")["function"]}


def respond(target: Target, stream: bool, **members: object) -> Json:
    body = {"model": target.profile, "tools": [WRITE], "stream": stream, **members}
    with sent(target.url, body, "/v1/responses") as connection:
        response = connection.getresponse()
        text = response.read().decode()
    assert response.status == 200, text
    if not stream:
        return dict(json.loads(text))
    return dict(json.loads(re.findall(r"^data: (\{.*)", text, re.MULTILINE)[-1])["response"])


def summary(response: Json) -> list[object]:
    return [
        (item["name"], json.loads(item["arguments"]))
        if item["type"] == "function_call"
        else (item["type"], "".join(part["text"] for part in item["content"]).strip())
        for item in response["output"]
    ]


def last_generation(target: Target) -> Json:
    return dict(json.loads(target.journal.read_text().splitlines()[-1]))


def check_loop(target: Target, stream: bool, by_id: bool) -> None:
    markup = target.markup("write", CALL)
    script = f"<|turn|>think:{THOUGHT}<|answer|>{markup}<|turn|>think:Good.<|answer|>Done.<|done|>"
    first = respond(target, stream, input=script)
    expect("the first response", summary(first), [("reasoning", THOUGHT), ("write", CALL)])

    result = {"type": "function_call_output", "call_id": first["output"][-1]["call_id"], "output": "Written."}
    if by_id:
        second = respond(target, stream, input=[result], previous_response_id=first["id"])
    else:
        second = respond(target, stream, input=[{"role": "user", "content": script}, *first["output"], result])
    expect("the second response", summary(second), [("reasoning", "Good."), ("message", "Done.")])

    prompt = last_generation(target)["prompt"]
    expect("tools in the prompt", '<tools>\n{"type": "function"' in prompt, True)
    turn = prompt.partition("<|im_start|>assistant\n")[2].partition("\n</tool_response>")[0]
    want = f"<think>\n{THOUGHT}\n</think>\n\n{markup}<|im_end|>\n<|im_start|>user\n<tool_response>\nWritten."
    expect("the turn in the next prompt", turn, want)


def check_required(target: Target, stream: bool, named: bool) -> None:
    """The route has no grammar for it, so a stage that the config names sends the request over chat."""
    call = json.dumps([{"name": "write", "arguments": CALL}]) if named else target.markup("write", CALL)
    response = respond(target, stream, input=f"think:{THOUGHT}<|answer|>{call}", tool_choice="required")
    expect("the response", summary(response), [("reasoning", THOUGHT), ("write", CALL)])
    expect("a grammar", bool(last_generation(target)["structured_outputs"]), named)
