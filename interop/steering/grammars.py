"""Runs the constraints that reach vLLM's engine through xgrammar's compiler and matcher."""

import json
from dataclasses import dataclass
from pathlib import Path

import xgrammar
from transformers import AutoTokenizer

from client import Client, Json, expect

THOUGHT = "Hm, {so} 2 < 3 and 思考.\n"

PAIR = {
    "type": "object",
    "properties": {"z": {"$ref": "#/$defs/number"}, "a": {"type": "string"}},
    "required": ["z", "a"],
    "$defs": {"number": {"type": "integer"}},
}
GOOD, BAD = '{"z": 1, "a": "}"}', '{"z": "1", "a": "}"}'
TOOLS = [
    {"type": "function", "function": {"name": "pair", "parameters": PAIR}},
    {"type": "function", "function": {"name": "now"}},
]
CALL_PAIR, CALL_NOW = f'{{"name": "pair", "arguments": {GOOD}}}', '{"name": "now", "arguments": {}}'
BOTH_CALLS = f"[{CALL_PAIR}, {CALL_NOW}]"
CALL_TAG = {"type": "tag", "begin": "<call>", "content": {"type": "json_schema", "json_schema": PAIR}, "end": "</call>"}
# Like xgrammar's stock tags for tools, it keeps the markers out of free text.
STOCK = {"type": "triggered_tags", "triggers": ["<call>"], "tags": [CALL_TAG], "excludes": ["<think>", "</think>"]}
LEGACY = {"triggers": ["<call>"], "structures": [{"begin": "<call>", "schema": PAIR, "end": "</call>"}]}


@dataclass(frozen=True)
class Case:
    name: str
    members: Json
    valid: str
    invalid: str
    calls: tuple[list[str], ...] = ()
    free_text: bool = False  # the constraint lets the model think as it is


def named(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}


CASES = [
    Case(
        "schema", {"response_format": {"type": "json_schema", "json_schema": {"name": "p", "schema": PAIR}}}, GOOD, BAD
    ),
    Case("schema in a string", {"structured_outputs": {"json": json.dumps(PAIR)}}, GOOD, BAD),
    Case("object", {"response_format": {"type": "json_object"}}, GOOD, "[1]"),
    Case("regex", {"structured_outputs": {"regex": r"^\d+-[a-z]$"}}, "12-a", "12-A"),
    Case("choice", {"structured_outputs": {"choice": ["yes", 'a "no"', ""]}}, 'a "no"', "maybe"),
    Case("EBNF", {"structured_outputs": {"grammar": 'root ::= "a" rest\nrest ::= "b"+'}}, "abb", "ac"),
    Case("Lark", {"structured_outputs": {"grammar": 'start: "a" rest\nrest: "b"+'}}, "abb", "ac"),
    Case(
        "tool-call tag",
        {"response_format": {"type": "structural_tag", "format": STOCK}},
        f"<call>{GOOD}</call>",
        f"<call>{BAD}</call>",
    ),
    Case(
        "tag in a string",
        {"structured_outputs": {"structural_tag": json.dumps({"type": "structural_tag", "format": CALL_TAG})}},
        f"<call>{GOOD}</call>",
        "text",
    ),
    Case(
        "older tag",
        {"response_format": {"type": "structural_tag", **LEGACY}},
        f"<call>{GOOD}</call>",
        f"<call>{BAD}</call>",
        free_text=True,
    ),
    Case("required", {"tools": TOOLS, "tool_choice": "required"}, BOTH_CALLS, "[]", (["pair", GOOD], ["now", "{}"])),
    Case(
        "required, one call",
        {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False},
        f"[{CALL_NOW}]",
        BOTH_CALLS,
        (["now", "{}"],),
    ),
    Case("named", {"tools": TOOLS, "tool_choice": named("pair")}, f"[{CALL_PAIR}]", f"[{CALL_NOW}]", (["pair", GOOD],)),
]

INTEGER = {"type": "integer"}
# A schema, a value that it allows, and one that it forbids; None for a schema that must not go into a tag.
KEYWORDS: list[tuple[Json, object, object]] = [
    ({"type": "string", "pattern": "^a+$"}, "aa", "b"),
    ({"type": "string", "format": "date"}, "2020-01-01", "x"),
    ({"type": ["string", "null"], "minLength": 1, "maxLength": 2}, None, "aaa"),
    ({"type": "integer", "exclusiveMinimum": 3, "maximum": 15}, 4, 3),
    ({"type": "number", "minimum": 0, "maximum": 1}, 0.5, 1.5),
    ({"type": "array", "items": INTEGER, "minItems": 1, "maxItems": 2}, [1], [1, 2, 3]),
    ({"type": "array", "prefixItems": [INTEGER], "items": False}, [1], ["a"]),
    ({"type": "object", "additionalProperties": INTEGER}, {"a": 1}, {"a": "b"}),
    ({"anyOf": [{"const": "a"}, {"allOf": [{"enum": [1, 2]}]}]}, 2, 3),
    ({"type": "string", "pattern": "^a+$", "maxLength": 2}, "aa", None),
    ({"allOf": [{"type": "string"}, {"enum": ["a"]}]}, "a", None),
    ({"type": "integer", "multipleOf": 2}, 2, None),
    ({"type": "object", "patternProperties": {"^a": INTEGER, "^b": INTEGER}}, {}, None),
]

# Formats whose markers differ in kind from <think>: several spellings, a label, plain words, wide characters.
MARKERS = {
    "k2_horizon": ("<ifm|think>", "</ifm|think_fast>"),
    "gemma4": ("<|channel>thought\n", "<channel|>"),
    "granite": ("Here is my thought process:", "Here's my response:"),
    "hunyuan_a13b": ("<think>\n", "</think>"),
    "kimi": ("◁think▷", "◁/think▷"),
}


class Judge:
    def __init__(self, tokenizer: Path) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(tokenizer)
        self.compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(self.tokenizer))

    def compile(self, constraint: Json) -> xgrammar.CompiledGrammar:
        """Takes the structured_outputs of a journal line."""
        match constraint:
            case {"structural_tag": tag} if "structures" in json.loads(tag):
                items = [xgrammar.StructuralTagItem(**item) for item in json.loads(tag)["structures"]]
                return self.compiler.compile_structural_tag(items, json.loads(tag)["triggers"])
            case {"structural_tag": tag}:
                return self.compiler.compile_structural_tag(tag)
            case {"json": schema} | {"json_schema": schema}:
                return self.compiler.compile_json_schema(schema)
            case {"json_object": True}:
                return self.compiler.compile_json_schema({"type": "object"})
            case {"regex": pattern}:
                return self.compiler.compile_regex(pattern)
            case {"grammar": grammar} if "::=" in grammar:
                return self.compiler.compile_grammar(grammar)
        return self.compiler.compile_lark(constraint["grammar"])

    def accepts(self, grammar: xgrammar.CompiledGrammar, text: str, *, end: bool = True) -> bool:
        matcher = xgrammar.GrammarMatcher(grammar)
        ids = self.tokenizer.encode(text) + [self.tokenizer.eos_token_id] * end
        return all(matcher.accept_token(token) for token in ids)


def tools_in(prompt: str) -> str:
    return prompt.partition("<tools>\n")[2].partition("</tools>")[0]


def check_case(judge: Judge, direct: Client, proxied: Client, case: Case) -> None:
    opened = direct.model.startswith("opened")
    opener = "" if opened else "<think>\n"
    block = f"{opener}{THOUGHT}</think>"
    script = f"step=1,3 say:{block}\n\n{case.valid}"
    for stream in (True, False):
        reply, [line] = proxied.journaled(script, stream=stream, **case.members)
        want = ("", list(case.calls), "tool_calls") if case.calls else (case.valid, [], "stop")
        expect("reply", (reply.reasoning, reply.content, reply.calls, reply.finish), (THOUGHT.strip(), *want))

    wrapped = judge.compile(line["structured_outputs"])
    for padding in ("", "\n", "\n\n"):
        expect("reasoning and a valid answer", judge.accepts(wrapped, block + padding + case.valid), True)
    expect("reasoning and an invalid answer", judge.accepts(wrapped, f"{block}\n\n{case.invalid}"), False)
    expect("an answer with no block", judge.accepts(wrapped, case.valid), not opened)
    if case.calls:
        _, [free] = direct.journaled("plain", tools=TOOLS)
        expect("tools in the prompt", tools_in(line["prompt"]), tools_in(free["prompt"]))
        expect("a call within the block", judge.accepts(wrapped, f"{opener}so <tool_call>", end=False), False)
        expect("text after the calls", judge.accepts(wrapped, f"{block}{case.valid} ok", end=False), False)

    _, [line] = direct.journaled("plain", **case.members)
    unwrapped = judge.compile(line["structured_outputs"])
    expect("reasoning without the stage", judge.accepts(unwrapped, block, end=False), case.free_text)


def check_keywords(judge: Judge, direct: Client, proxied: Client, value: Json, valid: object, invalid: object) -> None:
    """A schema is held by its tag, or reaches the engine as it does directly."""
    schema = {"type": "object", "properties": {"v": value}, "required": ["v"]}
    _, [line] = proxied.journaled("plain", structured_outputs={"json": schema})
    if invalid is None:
        _, [plain] = direct.journaled("plain", structured_outputs={"json": schema})
        expect("constraint", line["structured_outputs"], plain["structured_outputs"])
        return
    grammar, block = judge.compile(line["structured_outputs"]), f"<think>\n{THOUGHT}</think>"
    expect("a valid answer", judge.accepts(grammar, block + json.dumps({"v": valid})), True)
    expect("an invalid answer", judge.accepts(grammar, block + json.dumps({"v": invalid})), False)


def check_markers(judge: Judge, proxied: Client, name: str, opened: bool) -> None:
    opener, closer = MARKERS[name]
    _, [line] = proxied.journaled("plain", tools=TOOLS, tool_choice=named("pair"))
    grammar, block = judge.compile(line["structured_outputs"]), ("" if opened else opener) + THOUGHT + closer
    expect("reasoning and the call", judge.accepts(grammar, f"{block}[{CALL_PAIR}]"), True)
    expect("reasoning and another call", judge.accepts(grammar, f"{block}[{CALL_NOW}]"), False)


def check_budgeted_call(judge: Judge, proxied: Client) -> None:
    script = f"delay=20 think:{'so on ' * 200}<|answer|>{BOTH_CALLS}"
    reply, [_, second] = proxied.journaled(script, 2, tools=TOOLS, tool_choice="required", thinking_token_budget=3)
    expect("calls", reply.calls, [["pair", GOOD], ["now", "{}"]])
    expect(
        "calls right after the prefill", judge.accepts(judge.compile(second["structured_outputs"]), BOTH_CALLS), True
    )


def check_left_to_the_engine(proxied: Client) -> None:
    reply, [line] = proxied.journaled("json", response_format={"type": "json_object"})
    expect("constraint", (line["structured_outputs"], line["reasoning_ended"]), ({"json_object": True}, False))
    expect("answer", reply.content.strip(), '{"answer": 4}')
