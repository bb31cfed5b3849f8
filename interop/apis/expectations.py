"""The turns that the checks have the model write, and how a reply is compared with one."""

from conversation import TOOL, Block, Call, Json, Reply, Turn
from session import Server, Session

# Each thought has five words, so that Server.thought_tokens counts any of them.
SUM = Turn("Two plus two is four.", "The answer is 4.")
CALLS = Turn("I need two weather reports.", calls=(Call(TOOL, {"city": "Paris"}), Call(TOOL, {"city": "Rome"})))
REPORT = Turn("Now I have both results.", "Paris has sun and Rome has rain.")

HIDE: Json = {"include_reasoning": False}


def expect(session: Session, request: Json, blocks: list[Block], finish: str, tokens: int | None = None) -> Reply:
    """Checks the reply in each of its forms, and returns the last one that was streamed."""
    replies = session.agreed_replies(request)
    for reply in replies:
        expect_reply(session.server, reply, blocks, finish)
        expect_count(session.server, request, reply, session.server.thought_tokens if tokens is None else tokens)
    if not any(kind == "reasoning" and text for kind, text in blocks):
        for reply in replies:
            expect_no_thought(reply)
    return replies[-1]


def expect_reply(server: Server, reply: Reply, blocks: list[Block], finish: str) -> None:
    got = reply.blocks
    if server.parser or not server.journal:  # a server's parser keeps padding, and a real model may write some
        got, blocks = trimmed(got), trimmed(blocks)
    assert (got, reply.finish) == (blocks, finish), f"got {reply}, not {blocks} and {finish}"


def trimmed(blocks: list[Block]) -> list[Block]:
    return [Block(kind, text.strip()) for kind, text in blocks]


def expect_count(server: Server, request: Json, reply: Reply, tokens: int) -> None:
    if reply.estimated:
        assert may_estimate(server, request), f"the count of {reply} should be exact"
    else:
        assert reply.reasoning_tokens == tokens, f"the count of {reply} should be {tokens}"


def may_estimate(server: Server, request: Json) -> bool:
    """Says where docs/interop.md allows an estimate on the chat route."""
    if server.program == "llamacpp":
        return server.parser or any(name in request for name in ("tools", "stop", "stop_sequences"))
    if server.program == "vllm-0.10" and server.parser:  # which cuts a stream late while a stop string holds text back
        return any(name in request for name in ("stop", "stop_sequences"))
    return server.program == "ollama"


def expect_no_thought(reply: Reply) -> None:
    for word in "plus", "reports", "both":  # each is in one thought, and in no answer
        assert word not in reply.wire, f"{word!r} reached the client in {reply.wire}"
