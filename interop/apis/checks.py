"""What must hold for every server, scripted or real."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from clients import Json, Messages, Question, Reply, Responses
from processes import proxy

THOUGHT, ANSWER = ("reasoning", "Two plus two is four."), ("answer", "The answer is 4.")
THINKING_OFF: Json = {"chat_template_kwargs": {"enable_thinking": False}}


@dataclass(frozen=True)
class Server:
    """A server whose model thinks THOUGHT and says ANSWER."""

    name: str
    model: str
    tokens: int  # of THOUGHT
    envelope: bool = True  # its response objects have all that OpenAI's types require
    tools: bool = True  # the message "tool" makes its model call one
    off: dict[str, Json] = field(default_factory=lambda: {"responses": THINKING_OFF, "messages": THINKING_OFF})


@dataclass(frozen=True)
class Case:
    name: str
    question: Question
    kinds: list[str]
    blocks: list[tuple[str, str]] | None = None
    count: int | None = None


def cases(server: Server, api: str) -> Iterator[Case]:
    plain = Question(server.model, "What is the sum?")
    yield Case("plain", plain, ["reasoning", "answer"], [THOUGHT, ANSWER], server.tokens)
    yield Case("truncated", replace(plain, limit=3), ["reasoning"], [("reasoning", "Two plus two")], 3)
    yield Case("hidden", replace(plain, extra={"include_reasoning": False}), ["answer"], [ANSWER], server.tokens)
    if api == "messages":
        omitted = replace(plain, extra={"thinking": {"type": "adaptive", "display": "omitted"}})
        yield Case("omitted", omitted, ["reasoning", "answer"], [("reasoning", ""), ANSWER], server.tokens)
        budget = replace(plain, limit=2000, extra={"thinking": {"type": "enabled", "budget_tokens": 1024}})
        yield Case("budget", budget, ["reasoning", "answer"], [THOUGHT, ANSWER], server.tokens)
    if api in server.off:
        yield Case("thinking off", replace(plain, extra=server.off[api]), ["answer"], count=0)
    if server.tools:
        yield Case("tool", replace(plain, text="tool", tools=True), ["reasoning", "call"])


def trimmed(reply: Reply) -> list[tuple[str, str]]:
    """Leaves out the padding that a server's own parser keeps, and the blocks that hold nothing else."""
    return [(kind, text.strip()) for kind, text in reply.blocks if text.strip() or kind == "reasoning"]


def agree(streamed: Reply, whole: Reply, case: Case) -> bool:
    if not (streamed.estimated or whole.estimated) and streamed.count != whole.count:
        return False
    if case.question.tools:  # a server's own stream and whole reply differ in the padding around a call
        return trimmed(streamed) == trimmed(whole)
    # Ollama adds an empty message to a truncated whole response.
    blocks = [block for block in whole.blocks if block != ("answer", "")]
    return (streamed.blocks, streamed.estimated) == (blocks, whole.estimated)


def check(api: Responses | Messages, case: Case) -> Reply:
    whole = api.whole(case.question)
    blocks = [block for block in trimmed(whole) if block[0] != "answer" or not case.question.tools]
    assert [kind for kind, _ in blocks] == case.kinds and case.blocks in (None, blocks), f"got {whole}"
    assert whole.estimated or case.count in (None, whole.count), f"{whole} is not marked as estimated"
    for client, streamed in api.streams(case.question).items():
        assert agree(streamed, whole, case), f"{client} got {streamed}, and the whole reply is {whole}"
    if case.name in ("plain", "omitted"):
        api.whole(case.question, earlier=whole)
    return whole


def passes(server: Server, upstream: str) -> bool:
    """Runs every case through a proxy that sends heartbeat events at the slightest pause."""
    passed = True
    with proxy(upstream, "heartbeat: {interval: 1ms, style: chunk}") as url:
        apis: list[Responses | Messages] = [Responses(url, server.envelope), Messages(url)]
        for api in apis:
            for case in cases(server, api.name):
                label = f"{server.name:28} {api.name:10} {case.name:13}"
                try:
                    reply = check(api, case)
                    print(f"ok   {label} {reply.count} tokens{', estimated' * reply.estimated}", flush=True)
                except Exception as error:
                    print(f"FAIL {label} {''.join(traceback.format_exception(error, limit=-1))[:1500]}", flush=True)
                    passed = False
    return passed
