"""Judges the prompts of one conversation, as the engine's journal has them."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from tasks import Task

ASSISTANT = "<|im_start|>assistant\n"


class Generation(NamedTuple):
    prompt: str
    text: str


def generations(journal: Path) -> list[Generation]:
    """Returns the turns of a task, without the generations that the proxy asks for itself."""
    lines: list[dict[str, Any]] = [json.loads(line) for line in journal.read_text().splitlines()]
    return [Generation(line["prompt"], line["text"]) for line in lines if "<|done|>" in line["prompt"]]


def check_prompts(task: Task, turns: list[Generation]) -> None:
    assert len(turns) == len(task.steps) + 2, f"the engine ran {len(turns)} turns for {len(task.steps)} steps"
    *loop, resumed = turns
    shared = loop[0].prompt.removesuffix("<think>\n")
    assert "x-anthropic-billing-header" not in shared, "the billing line, which differs between conversations, is kept"
    for step, before, after in zip(task.steps, loop, loop[1:], strict=False):
        expect_listed([name for name, _ in step.calls], before.prompt)
        expect_in_order(step.results, after.prompt.split(ASSISTANT)[-2].partition("<|im_end|>")[2])
        if step.adds_tools:
            shared = after.prompt.partition(ASSISTANT)[0] + ASSISTANT
        else:
            expect_prefix(before.prompt + before.text, after.prompt)
    # After a new message from the user, Qwen3's template drops the reasoning of all earlier turns.
    expect_prefix(shared, resumed.prompt)


def expect_listed(names: list[str], prompt: str) -> None:
    """A script would call a tool that the model was never shown."""
    tools = prompt.partition("<tools>\n{")[2].partition("}\n</tools>")[0]
    for name in names:
        assert f'"name": "{name}"' in tools, f"the prompt does not list {name}"


def expect_in_order(texts: list[str], results: str) -> None:
    rest = results
    for text in texts:
        assert text in rest, f"{text!r} is missing from {results!r}"
        rest = rest.partition(text)[2]


def expect_prefix(prefix: str, prompt: str) -> None:
    same = len(os.path.commonprefix([prefix, prompt]))
    around = slice(max(same - 80, 0), same + 80)
    assert same == len(prefix), f"after {same} characters, {prefix[around]!r} became {prompt[around]!r}"
