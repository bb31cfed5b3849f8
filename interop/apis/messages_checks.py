"""What must hold on Messages alone."""

import anthropic

from conversation import Block, Json
from expectations import SUM, expect
from messages_api import Messages
from session import Session


def omitted_thinking(session: Session[Messages]) -> None:
    request = session.request(session.cue(SUM)) | {"thinking": {"type": "adaptive", "display": "omitted"}}
    expect(session, request, [Block("reasoning", ""), Block("answer", SUM.answer)], "end")


def count_tokens(session: Session[Messages]) -> None:
    api, history = session.api, session.cue(SUM)
    for members in {}, api.system("Be brief.") | api.tools, api.thinking_off:
        counted = api.client.messages.count_tokens(model=session.server.model, messages=history, **members).input_tokens
        used = api.whole(session.request(history, limit=1) | members).input_tokens
        assert counted == used, f"with {members}, {counted} tokens were counted and {used} used"


def too_long(session: Session[Messages]) -> None:
    request = session.request(session.api.user("so" + " on" * session.server.context))
    for ask in session.api.whole, session.api.events:
        try:
            got = ask(request)
        except anthropic.BadRequestError as error:
            expect_too_long(error.response.json())
        else:
            raise AssertionError(f"got {got}")


def expect_too_long(body: Json) -> None:
    assert (body["type"], body["error"]["type"]) == ("error", "invalid_request_error"), f"got {body}"
    assert body["error"]["message"].startswith("prompt is too long"), f"got {body}"
