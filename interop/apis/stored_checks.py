"""What must hold for responses that the server stores."""

from dataclasses import replace

import events
from conversation import Block, Json, Reply
from expectations import CALLS, HIDE, REPORT, SUM, expect, expect_count, expect_no_thought, expect_reply
from processes import wait_for
from responses_api import Responses, reply_of, validated
from session import RESULTS, Session

STORE: Json = {"store": True}


def fetch(session: Session[Responses]) -> None:
    for members in {}, HIDE:
        request = session.request(session.cue(SUM)) | STORE | members
        whole = validated(session.api.client.responses.create(extra_body=request))
        streamed = session.api.events(request)[-1]["response"]
        for response in whole, streamed:
            expect_sum(session, request, reply_of(response))
            expect_sum(session, request, fetch_when_done(session, response["id"]))


def background(session: Session[Responses]) -> None:
    for members in {}, HIDE:
        request = session.request(session.cue(SUM, options="delay=20 ")) | STORE | {"background": True} | members
        response = validated(session.api.client.responses.create(extra_body=request))
        assert response["status"] in ("queued", "in_progress"), f"got {response}"
        expect_sum(session, request, fetch_when_done(session, response["id"]))


def background_stream(session: Session[Responses]) -> None:
    retrieve = session.api.client.responses.with_streaming_response.retrieve
    for members in {}, HIDE:
        request = session.request(session.cue(SUM)) | STORE | {"background": True} | members
        first = session.api.events(request)
        expect_sum(session, request, reply_of(first[-1]["response"], first))
        with retrieve(first[0]["response"]["id"], stream=True, starting_after=3) as response:
            resumed = events.parse(response.iter_lines())
        assert resumed == first[4:], f"the stream resumed with {resumed}, not {first[4:]}"


def previous_calls(session: Session[Responses]) -> None:
    # vLLM carries only the text of a stored turn forward, so without any the script would not see the turn.
    api, turn = session.api, replace(CALLS, answer="Let me look.")
    for members, blocks in ({}, REPORT.blocks()), (HIDE, replace(REPORT, thought="").blocks()):
        request = session.request(session.cue(turn, REPORT)) | api.tools | STORE | members
        for first in validated(api.client.responses.create(extra_body=request)), api.events(request)[-1]["response"]:
            reply = reply_of(first)
            calls = [block for block in reply.blocks if block.kind == "call"]
            assert calls == [call.block() for call in CALLS.calls], f"got {reply}"
            results = {"input": api.results(reply.call_ids, RESULTS), "previous_response_id": first["id"]}
            expect(session, request | results, blocks, "end")


def previous_response(session: Session[Responses]) -> None:
    for members, blocks in ({}, REPORT.blocks()), (HIDE, replace(REPORT, thought="").blocks()):
        request = session.request(session.cue(SUM, REPORT)) | STORE | members
        first = session.api.client.responses.create(extra_body=request)
        # The script is in the stored turn alone, so the second reply shows that the model saw it.
        expect(session, request | {"input": "And then?", "previous_response_id": first.id}, blocks, "end")


def fetch_when_done(session: Session[Responses], response_id: str) -> Reply:
    retrieve = session.api.client.responses.retrieve
    wait_for(response_id, lambda: retrieve(response_id).status not in ("queued", "in_progress"), 30)
    return reply_of(validated(retrieve(response_id)))


def expect_sum(session: Session[Responses], request: Json, reply: Reply) -> None:
    hidden = HIDE.items() <= request.items()
    expect_reply(session.server, reply, [Block("answer", SUM.answer)] if hidden else SUM.blocks(), "end")
    expect_count(session.server, request, reply, session.server.thought_tokens)
    if hidden:
        expect_no_thought(reply)
