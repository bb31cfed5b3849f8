"""Groups the checks by what they need of a server, and runs a group through a proxy."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

import checks
import messages_checks
import responses_checks
import stored_checks
from messages_api import Messages
from processes import proxy
from responses_api import Responses
from session import Server, Session

Check = Callable[[Session], None]

# Heartbeats at the slightest pause put them between all kinds of events.
HEARTBEAT = "heartbeat: {interval: 1ms, style: chunk}"
STEERING = """
stages: {reasoning_split: true, history: true, structured_output: true, answer_stop: true, thinking_budget: true,
         tool_calls: true, token_count: true, usage_injection: true, include_reasoning: true}"""


@dataclass(frozen=True)
class Plan:
    both: list[Check] = field(default_factory=list)
    responses: list[Check] = field(default_factory=list)
    messages: list[Check] = field(default_factory=list)
    steered: bool = False


TEXT = Plan(
    both=[
        checks.text,
        checks.truncation,
        checks.thinking_off,
        checks.hiding,
        checks.stop,
        checks.hiding_with_a_long_stop,
    ],
    messages=[messages_checks.omitted_thinking],
)
TOOLS_AND_LIMITS = Plan(
    both=[checks.tool_loop, checks.hidden_tool_loop, checks.schema, checks.limit_above_the_context],
    responses=[responses_checks.too_long],
    messages=[checks.budget, messages_checks.count_tokens, messages_checks.too_long],
)
STEERED = Plan(both=[checks.stop, checks.schema, checks.budget, checks.tool_loop], steered=True)
SCRIPTED_CALLS = Plan(both=[checks.text_before_calls], responses=[responses_checks.custom_and_namespace_tools])
IMAGES = Plan(both=[checks.image, checks.image_from_a_tool])
STORED = Plan(
    responses=[
        stored_checks.fetch,
        stored_checks.background,
        stored_checks.background_stream,
        stored_checks.previous_response,
        stored_checks.previous_calls,
    ]
)

USUAL = [TEXT, TOOLS_AND_LIMITS, STEERED]
SCRIPTED = [*USUAL, SCRIPTED_CALLS]


def passes(server: Server, upstream: str, plans: list[Plan]) -> bool:
    results = []
    for plan in plans:
        with proxy(upstream, HEARTBEAT + STEERING * plan.steered) as url:
            responses = Session(server, Responses(url), plan.steered)
            messages = Session(server, Messages(url), plan.steered)
            results += [run(check, responses) for check in plan.both + plan.responses]
            results += [run(check, messages) for check in plan.both + plan.messages]
    return all(results)


def run(check: Check, session: Session) -> bool:
    label = f"{session.server.name:32} {session.api.name:10} {check.__name__}{', steered' * session.steered}"
    if fault := session.server.own_faults.get(check.__name__):
        print(f"skip {label}: {fault}", flush=True)
        return True
    try:
        check(session)
    except Exception as error:
        print(f"FAIL {label}\n{''.join(traceback.format_exception(error, limit=-1))[:1500]}", flush=True)
        return False
    print(f"ok   {label}", flush=True)
    return True
