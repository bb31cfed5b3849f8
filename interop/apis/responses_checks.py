"""What must hold on Responses alone."""

import openai

from conversation import TOOL, Block, Call, Turn
from expectations import CALLS, REPORT, expect
from responses_api import Responses
from session import RESULTS, Session


def custom_and_namespace_tools(session: Session[Responses]) -> None:
    api, note = session.api, 'a "quoted" line\nand größe'
    namespace = {"type": "namespace", "name": "sky", "description": "The sky.", **api.tools}
    tools = {"tools": [namespace, {"type": "custom", "name": "note"}]}
    written = Turn(CALLS.thought, calls=(Call(f"sky__{TOOL}", {"city": "Rome"}), Call("note", {"input": note})))
    blocks = [
        *Turn(CALLS.thought, calls=(Call(f"sky.{TOOL}", {"city": "Rome"}),)).blocks(),
        Block("call", f"note {note}"),
    ]
    history = session.cue(written, REPORT)
    reply = expect(session, session.request(history) | tools, blocks, "calls")

    result, custom_result = api.results(reply.call_ids, RESULTS)
    history += [*api.resend(reply), result, custom_result | {"type": "custom_tool_call_output"}]
    expect(session, session.request(history) | tools, REPORT.blocks(), "end")
    earlier = session.last_generation()["prompt"].partition("<|done|>")[2]
    for text in f"sky__{TOOL}", "quoted", *RESULTS:
        assert text in earlier, f"{text!r} is missing from {earlier!r}"


def too_long(session: Session[Responses]) -> None:
    request = session.request(session.api.user("so" + " on" * session.server.context))
    for ask in session.api.whole, session.api.events:
        try:
            got = ask(request)
        except openai.BadRequestError as error:
            assert error.code == "context_length_exceeded", f"got {error.body}"
        else:
            raise AssertionError(f"got {got}")
