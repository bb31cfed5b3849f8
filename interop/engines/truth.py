"""Works out the right result from the tokens that an engine generated."""

import json
import re
from dataclasses import dataclass

from chat import Json

CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


@dataclass(frozen=True)
class Vocabulary:
    opener: int
    closer: int
    end: int
    call: int | None = None


@dataclass(frozen=True)
class Generation:
    opened: bool  # by the prompt
    ids: list[int]
    text: str


@dataclass(frozen=True)
class Truth:
    reasoning: str
    answer: str
    calls: list[tuple[str, Json]]
    count: int
    answer_ids: list[int]


def truth_of(generation: Generation, vocabulary: Vocabulary, request: Json) -> Truth:
    ids, text = generation.ids, generation.text.removesuffix("<|im_end|>")
    for stop in request.get("stop", []):
        text = text.partition(stop)[0]
    calls = []
    ends = {vocabulary.closer, vocabulary.end}
    if "tools" in request:
        calls = [(call["name"], call["arguments"]) for call in map(json.loads, CALL.findall(text))]
        text = CALL.sub("", text)
        ends |= {vocabulary.call} if vocabulary.call else set()
    if ids[0] == vocabulary.opener:
        ids, text = ids[1:], text.removeprefix("<think>")
    elif not generation.opened:
        return Truth("", text, calls, 0, ids)
    count = next((position for position, token in enumerate(ids) if token in ends), len(ids))
    reasoning, _, answer = text.partition("</think>")
    return Truth(reasoning, answer, calls, count, ids[count + 1 :])
