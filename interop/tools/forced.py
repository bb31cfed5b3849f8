"""Required, named and strict tools: what the client gets, and what the engine's grammar allows."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from chat import Json
from client import expect
from grammars import Judge, named, tools_in
from target import Call, Target, tool

THOUGHT = "Hm, {so} 2 < 3 and 思考."
GOOD: Call = ("repeat", {"text": "größe", "times": 2})
QUOTING: Call = ("repeat", {"text": "a <tool_call>b</tool_call> c", "times": 2})
BAD: Call = ("repeat", {"text": "größe", "times": "two"})
OTHER: Call = ("remove", {"path": "a"})
SGLANG_CALL = '<tool_call>{"name":"%s", "arguments":%s}</tool_call>'  # as its own grammar has it
TOOLS = [tool("repeat", text="string", times="integer"), tool("remove", path="string")]
STRICT = [tool("repeat", strict=True, text="string", times="integer"), TOOLS[1]]


@dataclass(frozen=True)
class Case:
    name: str
    members: Json
    allowed: list[Call]
    forbidden: list[list[Call]]  # an empty list stands for an answer in words


CASES = [
    Case("required", {"tools": TOOLS, "tool_choice": "required"}, [GOOD, OTHER], [[BAD], []]),
    Case("named", {"tools": TOOLS, "tool_choice": named("repeat")}, [GOOD], [[BAD], [OTHER], []]),
    Case("required and strict", {"tools": STRICT, "tool_choice": "required"}, [GOOD, OTHER], [[BAD], []]),
    Case("strict", {"tools": STRICT}, [GOOD, OTHER], [[BAD]]),
    Case(
        "required, one call",
        {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False},
        [GOOD],
        [[BAD], []],
    ),
    Case("strict, one call", {"tools": STRICT, "parallel_tool_calls": False}, [GOOD], [[BAD]]),
]
# This one is only for where the proxy parses.
QUOTED = Case("required, with markup in a value", CASES[0].members, [QUOTING, OTHER], [[BAD], []])


def spellings(target: Target, calls: list[Call]) -> list[str]:
    """Returns each way in which the proxy or a server may have a model write those calls."""
    if not calls:
        return ["No."]
    lists = [[{"name": name, key: values} for name, values in calls] for key in ("arguments", "parameters")]
    bare = [calls[0][1]] if len(calls) == 1 else []
    dump = partial(json.dumps, ensure_ascii=False)
    texts = ["\n".join(target.markup(*call) for call in calls), *map(dump, lists + bare)]
    if target.program == "sglang":
        texts.insert(1, "".join(SGLANG_CALL % (name, dump(values)) for name, values in calls))
    return texts


def lead(target: Target) -> str:
    """Returns what comes before the calls. vLLM 0.10 takes no grammar that could let the model think."""
    return "" if target.program == "vllm-0.10" else target.block(THOUGHT)


def accepts(judge: Judge, target: Target, line: Json) -> Callable[[str], bool]:
    """Returns a test of whether the engine would let the model think and then write a text."""
    grammar = judge.compile(line["structured_outputs"])
    gated = "parser" in target.profile and (line.get("reasoning_ended") is False or line.get("require_reasoning"))
    return lambda text: judge.accepts(grammar, text if gated else lead(target) + text)


def check(judge: Judge, direct: Target, target: Target, case: Case) -> None:
    """The engine obeys no grammar, so the script is made of what xgrammar allows under the one that it was given."""
    _, [free] = target.chat("plain", tools=case.members["tools"])
    _, [line] = target.chat("say:[]", **case.members)
    expect("tools in the prompt", '"repeat"' in tools_in(line["prompt"]), True)
    assert line["structured_outputs"], "the engine got no grammar"
    # A server's own grammar need not hold a tool that is not strict, and SGLang's prompt then lists only a named tool.
    is_own = (
        direct.has_tool_parser
        and line["structured_outputs"] == direct.chat("plain", **case.members)[1][0]["structured_outputs"]
    )
    if not is_own:
        expect("the prompt's tools", tools_in(line["prompt"]), tools_in(free["prompt"]))

    is_accepted = accepts(judge, target, line)

    def allowed(calls: list[Call]) -> list[str]:
        return [text for text in spellings(target, calls) if is_accepted(text)]

    assert allowed(case.allowed), f"xgrammar refuses a thought and the calls under {line['structured_outputs']}"
    for calls in case.forbidden if not is_own or case.members["tools"] is STRICT else []:
        texts = allowed(calls)
        if is_own or "tool_choice" not in case.members:  # what is outside the markers is then only text
            texts = [text for text in texts if text.startswith("<tool_call>")]
        expect("what xgrammar allows of a wrong reply", texts, [])

    script = f"step=1,3 say:{lead(target)}{allowed(case.allowed)[0]}"
    for stream in (True, False):
        reply, lines = target.chat(script, stream, **case.members)
        [choice] = reply.choices
        got = (choice.reasoning.strip(), choice.answer.strip(), choice.called())
        expect(f"reply, stream={stream}", got, (THOUGHT if lead(target) else "", "", case.allowed))
        expect("finish", choice.finish in ("tool_calls", "stop" if case.name == "named" else None), True)
        if not reply.estimated:
            expect("reasoning tokens", reply.count, target.thought_tokens(lines) if lead(target) else 0)


def check_free_calls(judge: Judge, target: Target, parallel: bool) -> None:
    script = f"step=1,3 say:{target.block(THOUGHT)}{spellings(target, [GOOD, OTHER])[0]}"
    for stream in (True, False):
        reply, [line] = target.chat(script, stream, tools=TOOLS, parallel_tool_calls=parallel)
        [choice] = reply.choices
        got = (choice.reasoning.strip(), choice.answer.strip(), choice.called(), choice.finish)
        expect(f"reply, stream={stream}", got, (THOUGHT, "", [GOOD, OTHER] if parallel else [GOOD], "tool_calls"))
        expect("tools in the prompt", '"repeat"' in tools_in(line["prompt"]), True)
    if line["structured_outputs"]:
        assert accepts(judge, target, line)(target.markup(*GOOD)), "xgrammar refuses a thought and a call"
