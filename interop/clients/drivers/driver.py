"""The loop of the Python drivers."""

import json
import sys
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def drive(ask: Callable[[Json], Json], errors: type[Exception]) -> None:
    output, sys.stdout = sys.stdout, sys.stderr  # some libraries print
    results = []
    for job in json.load(sys.stdin):
        try:
            results.append(ask(job))
        except errors as error:
            results.append({"error": str(error)})
    json.dump(results, output)


def request_of(job: Json) -> Json:
    request = {"model": job["model"], "messages": [{"role": "user", "content": job["prompt"]}], "tools": job["tools"]}
    return request | ({"stream_options": {"include_usage": True}} if job["stream"] else {})


def result_of(completion: Any) -> Json:
    message, usage = completion.choices[0].message, completion.usage
    functions = [call.function for call in message.tool_calls or []]
    return {
        "reasoning": getattr(message, "reasoning_content", None) or "",
        "answer": message.content or "",
        "calls": [{"name": function.name, "arguments": json.loads(function.arguments)} for function in functions],
        "completion_tokens": usage and usage.completion_tokens,
        "reasoning_tokens": usage and usage.completion_tokens_details.reasoning_tokens,
    }
