"""What must hold on both APIs."""

import json
from dataclasses import replace

from conversation import Block, Json, Turn
from expectations import CALLS, HIDE, REPORT, SUM, expect
from session import RESULTS, Session, script


def text(session: Session) -> None:
    expect(session, session.request(session.cue(SUM)), SUM.blocks(), "end")


def truncation(session: Session) -> None:
    expect(session, session.request(session.cue(SUM), limit=3), [Block("reasoning", "Two plus two")], "length", 3)


def thinking_off(session: Session) -> None:
    request = session.request(session.cue(SUM)) | session.api.thinking_off
    expect(session, request, [Block("answer", SUM.answer)], "end", 0)


def hiding(session: Session) -> None:
    expect(session, session.request(session.cue(SUM)) | HIDE, [Block("answer", SUM.answer)], "end")


def tool_loop(session: Session) -> None:
    run_tool_loop(session, {}, CALLS, REPORT)
    if session.server.journal:
        earlier = session.last_generation()["prompt"].partition("<|done|>")[2]
        assert earlier.count(CALLS.thought) == 1, f"the model should see its thought once in {earlier!r}"


def hidden_tool_loop(session: Session) -> None:
    run_tool_loop(session, HIDE, replace(CALLS, thought=""), replace(REPORT, thought=""))


def text_before_calls(session: Session) -> None:
    turn = replace(CALLS, answer="Let me look.")
    expect(session, session.request(session.cue(turn)) | session.api.tools, turn.blocks(), "calls")


def run_tool_loop(session: Session, members: Json, first: Turn, second: Turn) -> None:
    api, history = session.api, session.cue(CALLS, REPORT)
    reply = expect(session, session.request(history) | api.tools | members, first.blocks(), "calls")
    assert len(set(reply.call_ids)) == 2, f"the calls have the ids {reply.call_ids}"

    history += api.resend(reply) + api.results(reply.call_ids, RESULTS)
    expect(session, session.request(history) | api.tools | members, second.blocks(), "end")
    if session.server.journal:
        earlier = session.last_generation()["prompt"].partition("<|done|>")[2]
        places = [earlier.index(word) for word in ("Paris", "Rome", *RESULTS)]
        assert places == sorted(places), f"the calls and results are out of order in {earlier!r}"


def schema(session: Session) -> None:
    server = session.server
    five: Json = {"type": "object", "properties": {"answer": {"const": 5}}, "required": ["answer"]}
    five["additionalProperties"] = False
    # A schema holds from the first token unless the server's parser or a structural tag holds it back.
    thinks = server.parser or server.program == "llamacpp" or (session.steered and server.program != "vllm-0.10")
    turn = Turn(SUM.thought if thinks else "", '{"answer": 5}')
    # A real model is shown another number, so that only the schema can make it 5.
    request = session.request(session.cue(turn if server.journal else replace(turn, answer='{"answer": 4}')))
    expect(session, request | session.api.schema(five), turn.blocks(), "end", None if thinks else 0)
    if server.journal:
        constraint = json.dumps(session.last_generation()["structured_outputs"])
        assert "const" in constraint, f"the engine's constraint is {constraint}"


def stop(session: Session) -> None:
    # " is" is in the thought too, where only the answer_stop stage passes over it. Without the stage,
    # vLLM holds text back for a stop of several characters, and 0.10.2's parser then cuts at the wrong place.
    word, answer = (" is", "The answer") if session.steered else ("4", "The answer is ")
    names_it = session.api.name == "messages" and session.server.program != "ollama"
    request = session.request(session.cue(SUM)) | session.api.stop(word)
    expect(session, request, replace(SUM, answer=answer).blocks(), f"stop:{word}" if names_it else "end")


def hiding_with_a_long_stop(session: Session) -> None:
    """The server holds back as much text as the stop is long, which moves the thought's end past the closer's id."""
    request = session.request(session.cue(SUM)) | session.api.stop("a stop that the model never writes") | HIDE
    expect(session, request, [Block("answer", SUM.answer)], "end")


def limit_above_the_context(session: Session) -> None:
    """Agents ask for the limits of the models that they were made for."""
    for limit in session.server.context - 1, session.server.context * 2:
        expect(session, session.request(session.cue(SUM), limit), SUM.blocks(), "end")


def budget(session: Session) -> None:
    server, tokens = session.server, 3
    # The proxy acts between the server's events, so a script has to be long and slow to be cut for sure.
    turn = replace(SUM, thought="Two" + " plus two" * 40) if server.journal else SUM
    request = session.request(session.cue(turn, options="delay=10 ")) | session.api.budget(tokens)
    for way, reply in session.replies(request).items():
        assert [kind for kind, _ in reply.blocks] == ["reasoning", "answer"], f"{way} gave {reply}"
        # A real model that is cut short strays from its examples.
        answers = reply.text("answer").strip() == SUM.answer or not server.journal
        assert answers and reply.finish == "end", f"{way} gave {reply}"
        if server.journal and session.last_generation()["sampling"].get("thinking_token_budget") == tokens:
            continue  # it was left to the engine, and a scripted one does not obey
        thought = reply.text("reasoning").strip()
        assert thought and turn.thought.startswith(thought) and thought != turn.thought, f"{way} gave {reply}"
        assert reply.estimated or reply.reasoning_tokens == len(thought.split()), f"{way} gave {reply}"


def image(session: Session) -> None:
    request = session.request(session.api.user(script((SUM,)), session.api.image))
    expect(session, request, SUM.blocks(), "end")
    assert "<image>" in session.last_generation()["prompt"], "the image did not reach the engine"


def image_from_a_tool(session: Session) -> None:
    api, call_ids = session.api, ["call_1", "call_2"]
    history = session.cue(CALLS, REPORT) + api.assistant(CALLS, call_ids) + api.results(call_ids, [[api.image]] * 2)
    expect(session, session.request(history) | api.tools, REPORT.blocks(), "end")
    assert "<image>" in session.last_generation()["prompt"], "the images did not reach the engine"
