"""What is valid under OpenAI's types before the proxy is valid after it."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import asdict

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import ValidationError

from chat import Json, Reply, ask, streamed
from proxies import Proxies
from scenarios import MODEL, TOOLS

EXTRAS: list[Json] = [{}, {"logprobs": True}, {"logprobs": True, "include_reasoning": False}]


def request_for(scenario: str, stream: bool) -> Json:
    request = {"model": MODEL, "messages": [{"role": "user", "content": scenario}], "tools": TOOLS}
    return streamed(request) if stream else request


def invalid(reply: Reply, stream: bool) -> Iterator[str]:
    for item in reply.objects:
        try:
            (ChatCompletionChunk if stream else ChatCompletion).model_validate(item, strict=True)
        except ValidationError as error:
            yield f"{json.dumps(item)}: {error}"


def faults(proxies: Proxies) -> Iterator[str]:
    for name, url in asdict(proxies).items():  # the backend itself is among them
        for scenario, stream, extra in itertools.product(("plain", "tool", "no-usage"), (True, False), EXTRAS):
            reply = ask(url, request_for(scenario, stream) | extra)
            yield from (f"{name}, {scenario}, {extra}: {fault}" for fault in invalid(reply, stream))

    # These also show that the libraries' jobs do meet heartbeats.
    comments, chunks = (ask(url, request_for("slow", True)) for url in (proxies.comments, proxies.chunks))
    yield from invalid(chunks, True)
    if "\n:" not in comments.raw or len(chunks.objects) <= len(comments.objects):
        yield "a slow reply has no heartbeats"

    cut = ask(proxies.plain, request_for("cut", True))
    if "error" not in cut.objects.pop():
        yield f"a cut stream does not end with an error: {cut.raw}"
    yield from invalid(cut, True)
