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
    program: str
    parser: bool  # it splits the reasoning off itself
    model: str
    tokens: int  # of THOUGHT
    tool_tokens: int | None = None  # of the thought before the call that the message "tool" gets, if there are tools
    envelope: bool = True  # its response objects have all that OpenAI's types require
    off: dict[str, Json] = field(default_factory=lambda: {"responses": THINKING_OFF, "messages": THINKING_OFF})


@dataclass(frozen=True)
class Case:
    name: str
    question: Question
    kinds: list[str]
    blocks: list[tuple[str, str]] | None = None
    count: int = field(kw_only=True)


def cases(server: Server, api: str) -> Iterator[Case]:
    plain = Question(server.model, "What is the sum?")
    yield Case("plain", plain, ["reasoning", "answer"], [THOUGHT, ANSWER], count=server.tokens)
    yield Case("truncated", replace(plain, limit=3), ["reasoning"], [("reasoning", "Two plus two")], count=3)
    yield Case("hidden", replace(plain, extra={"include_reasoning": False}), ["answer"], [ANSWER], count=server.tokens)
    if api == "messages":
        omitted = replace(plain, extra={"thinking": {"type": "adaptive", "display": "omitted"}})
        yield Case("omitted", omitted, ["reasoning", "answer"], [("reasoning", ""), ANSWER], count=server.tokens)
        budget = replace(plain, limit=2000, extra={"thinking": {"type": "enabled", "budget_tokens": 1024}})
        yield Case("budget", budget, ["reasoning", "answer"], [THOUGHT, ANSWER], count=server.tokens)
    if api in server.off:
        yield Case("thinking off", replace(plain, extra=server.off[api]), ["answer"], count=0)
    if server.tool_tokens is not None:
        yield Case("tool", replace(plain, text="tool", tools=True), ["reasoning", "call"], count=server.tool_tokens)


def must_be_exact(server: Server, api: str, case: Case) -> bool:
    """Says what "What is exact" in docs/apis.md promises. Any other count may be a marked estimate."""
    if case.count == 0:
        return True
    if server.program == "ollama":
        return False
    if case.question.tools:  # a parser removes the call's markup, so only token ids can tell
        return (server.program, api) == ("vllm", "responses")
    return not (server.program == "llamacpp" and server.parser and api == "messages")


def trimmed(reply: Reply) -> list[tuple[str, str]]:
    """Leaves out the padding that a server's own parser keeps, and the blocks that hold nothing else."""
    return [(kind, text.strip()) for kind, text in reply.blocks if text.strip() or kind == "reasoning"]


def agree(streamed: Reply, whole: Reply, case: Case) -> bool:
    if case.question.tools:  # a server's own stream and whole reply differ in the padding around a call
        return trimmed(streamed) == trimmed(whole)
    # Ollama adds an empty message to a truncated whole response.
    blocks = [block for block in whole.blocks if block != ("answer", "")]
    return (streamed.blocks, streamed.estimated) == (blocks, whole.estimated)


def check_count(client: str, reply: Reply, case: Case, exact: bool) -> None:
    if reply.estimated:
        assert not exact, f"{client} got {reply}, and the count should be exact"
    else:
        assert reply.count == case.count, f"{client} got {reply}, and the count should be {case.count}"


def check(api: Responses | Messages, case: Case, exact: bool) -> Reply:
    whole = api.whole(case.question)
    blocks = [block for block in trimmed(whole) if block[0] != "answer" or not case.question.tools]
    assert [kind for kind, _ in blocks] == case.kinds and case.blocks in (None, blocks), f"got {whole}"
    check_count("a whole request", whole, case, exact)
    for client, streamed in api.streams(case.question).items():
        check_count(client, streamed, case, exact)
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
                    reply = check(api, case, must_be_exact(server, api.name, case))
                    print(f"ok   {label} {reply.count} tokens{', estimated' * reply.estimated}", flush=True)
                except Exception as error:
                    print(f"FAIL {label} {''.join(traceback.format_exception(error, limit=-1))[:1500]}", flush=True)
                    passed = False
    return passed
