"""What a model writes and what a client gets, in terms that both APIs share."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]

TOOL = "get_weather"
TOOL_SCHEMA: Json = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAAAAADhZOFXAAAADElEQVR4nGNgoA4AAABIAAEuuDx+AAAAAElFTkSuQmCC"  # 8 by 8, black


class Block(NamedTuple):
    kind: str  # reasoning, answer or call
    text: str


class Call(NamedTuple):
    name: str
    arguments: Json

    def block(self) -> Block:
        return Block("call", f"{self.name} {json.dumps(self.arguments)}")

    def markup(self) -> str:
        return f"<tool_call>\n{json.dumps(self._asdict())}\n</tool_call>"


@dataclass(frozen=True)
class Turn:
    """One generation of the model."""

    thought: str
    answer: str = ""
    calls: tuple[Call, ...] = ()

    def blocks(self) -> list[Block]:
        texts = [Block("reasoning", self.thought), Block("answer", self.answer)]
        return [block for block in texts if block.text] + [call.block() for call in self.calls]


@dataclass(frozen=True)
class Reply:
    """Two replies are equal if a client could not tell them apart but by their ids and counts."""

    blocks: list[Block]
    finish: str  # end, calls, length or stop:STRING
    input_tokens: int  # with the cached ones
    reasoning_tokens: int = field(compare=False)
    estimated: bool = field(compare=False)
    content: list[Json] = field(compare=False, repr=False)  # as it came, to be sent back
    call_ids: list[str] = field(compare=False, repr=False)
    wire: str = field(compare=False, repr=False)  # all that the client saw

    def text(self, kind: str) -> str:
        return "".join(block.text for block in self.blocks if block.kind == kind)
