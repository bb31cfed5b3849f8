"""Replies on which the servers' own tool parsers fail."""

from dataclasses import dataclass, field

from chat import Json, Reply
from client import expect
from markup import call_format
from target import Call, Target, tool

TOOLS = [tool("write", path="string", text="string"), tool("remove", path="string")]
THOUGHT = "Größe 思考 🦩 first."
QUOTED = {"path": "a.md", "text": "End with </parameter>, </function> and </tool_call>. 🦩"}
WIDE = {"path": "größe.txt", "text": "答案 🦩🦩 \ufffd答 b\ufffd\ufffdc 똠방각하 ဗမာစာ ᚠᚢᚦ தமிழ் ខ្មែរ 𓀀𓀁 \ufffd"}
REMOVE = {"path": "/srv/app/cache/old"}

# Each case runs with each of these, streamed and whole.
VARIANTS: dict[str, Json] = {
    "plain": {},
    "hidden": {"include_reasoning": False},
    "two choices": {"n": 2},
    "an idle stop string": {"stop": ["</parameter>!", "first?"]},
    "logprobs": {"logprobs": True},
}


@dataclass(frozen=True)
class Case:
    name: str
    written: str  # by the model, after its thought
    answer: str = ""
    calls: list[Call] = field(default_factory=list)
    thought: str = THOUGHT
    cut: int = 0  # tokens that the limit takes off the end
    stop: str = ""

    @property
    def finish(self) -> str:
        return "length" if self.cut else "tool_calls" if self.calls else "stop"


def cases(target: Target) -> list[Case]:
    remove, wide = target.markup("remove", REMOVE), target.markup("write", WIDE)
    fenced = f"It would be:\n```\n{remove}\n```\nShall I?"
    after_path = {"hermes": 4, "qwen3_coder": 10}[call_format(target.profile)]
    return [
        Case("a quoted closer", target.markup("write", QUOTED), calls=[("write", QUOTED)]),
        Case("a call in a code fence", fenced, fenced),
        Case("a call drafted in the thought", "No.", "No.", thought=f"I could write\n{remove}\nbut will not."),
        Case("a call cut by the limit", remove, cut=after_path + 2),
        Case("a whole call and a cut one", f"{wide}\n{remove}", calls=[("write", WIDE)], cut=after_path + 2),
        Case("two calls after text", f"Now 🦩.\n{wide}\n{remove}", "Now 🦩.", [("write", WIDE), ("remove", REMOVE)]),
        Case("a stop string in the answer", f"Done 🦩. HALT {remove}", "Done 🦩.", stop="HALT"),
        Case("a stop string after a call", f"{remove}\nHALT {wide}", calls=[("remove", REMOVE)], stop="HALT"),
        Case("an answer that ends like a marker", "Use a<|cut|><tool_response>", "Use a<tool_response>"),
    ]


def play(target: Target, case: Case, stream: bool, step: str = "1", **members: object) -> tuple[Reply, list[Json]]:
    script = f"step={step} delay=0 say:{target.block(case.thought)}{case.written}"
    if case.cut:
        _, [line] = target.chat(script)
        members["max_tokens"] = len(line["token_ids"]) - case.cut
    if case.stop:
        members["stop"] = [case.stop]
    return target.chat(script, stream, tools=TOOLS, **members)


def check(target: Target, case: Case, stream: bool, step: str, members: Json) -> None:
    reply, lines = play(target, case, stream, step, **members)
    thought = case.thought if members.get("include_reasoning", True) else ""
    expect("choices", len(reply.choices), members.get("n", 1))
    for choice in reply.choices:
        got = (choice.reasoning.strip(), choice.answer.strip(), choice.called(), choice.finish)
        expect("reply", got, (thought, case.answer, case.calls, case.finish))
        expect("logprobs", bool(choice.logprobs), "logprobs" in members)
    # Only the logprobs that `parser: proxy` asks for show where the tokens of SGLang's longer steps end.
    # The proxy gets a whole reply as a stream too.
    may_be_marked = target.program == "sglang" and not target.has_tool_parser and step != "1"
    expect(
        "reasoning tokens", (reply.count, reply.estimated and not may_be_marked), (target.thought_tokens(lines), False)
    )
    expect("prompt tokens", reply.usage["prompt_tokens"], len(lines[0]["prompt_token_ids"]))
    generated = sum(len(line["token_ids"]) for line in lines)
    if case.stop:  # the engine may run on until it is told
        expect("completion tokens in range", (reply.count or 0) < reply.usage["completion_tokens"] <= generated, True)
    else:
        expect("completion tokens", reply.usage["completion_tokens"], generated)


def describe(target: Target, case: Case, stream: bool) -> str:
    """Says what a client gets, without judging it."""
    [choice] = play(target, case, stream)[0].choices
    return f"{choice.finish}, calls {list(choice.calls.values())}, answer {choice.answer.strip()!r}"
