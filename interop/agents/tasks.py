"""The tasks. In each, the model reads two files, writes a third and answers, with the tools of one agent."""

import json
from dataclasses import dataclass
from typing import Any

from agents import Agent, ClaudeCode, Codex

FILES = {"first.txt": "apricot\n", "second.txt": "blueberry\n"}
RESULT_FILE, RESULT = "result.txt", "größe 🦩\n"
ANSWER, SECOND_ANSWER = "The file is written.", "You are welcome."
FOLDER = "<|folder|>"  # stands for the working folder


@dataclass(frozen=True)
class Step:
    calls: list[tuple[str, dict[str, Any]]]  # by the names that the model sees
    results: list[str]  # text that the next prompt must have gained, in this order
    adds_tools: bool = False  # templates list the tools first, so no earlier prompt is a prefix of the next


@dataclass(frozen=True)
class Task:
    name: str
    agent: type[Agent]
    model: str  # the agents choose their tools and limits by it
    steps: list[Step]
    returns_reasoning: bool = True

    def script(self) -> str:
        """Writes the task in the syntax of ../servers/README.md."""
        answers = ["\n".join(markup(*call) for call in step.calls) for step in self.steps] + [ANSWER, SECOND_ANSWER]
        answers[0] = "Let me look.\n" + answers[0]
        turns = [f"<|turn|>think:This is step {number}.<|answer|>{answer}" for number, answer in enumerate(answers)]
        return "".join(turns) + "<|done|>"


def markup(name: str, arguments: dict[str, Any]) -> str:
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"


def code(source: str) -> tuple[str, dict[str, Any]]:
    return "exec", {"input": f"text(await tools.{source})"}


FRUITS = [text.strip() for text in FILES.values()]
PATCH = f"*** Begin Patch\n*** Add File: {RESULT_FILE}\n+{RESULT}*** End Patch\n"

CAT = Step([("exec_command", {"cmd": f"cat {name}"}) for name in FILES], FRUITS)
ECHO = Step([("exec_command", {"cmd": f"echo '{RESULT.strip()}' > {RESULT_FILE}"})], ["exited with code 0"])
APPLY_PATCH = Step([("apply_patch", {"input": PATCH})], ["Success"])
GET_GOAL = Step([("goals__get_goal", {})], ['"goal":null'])
FIND_GOALS = Step([("tool_search", {"query": "get goal"})], [], adds_tools=True)
CAT_IN_CODE = Step([code(f"exec_command({{cmd: 'cat {' '.join(FILES)}'}})")], FRUITS)
PATCH_IN_CODE = Step([code(f"apply_patch({json.dumps(PATCH)})")], ["Script completed"])

READ = Step([("Read", {"file_path": f"{FOLDER}/{name}"}) for name in FILES], FRUITS)
WRITE = Step([("Write", {"file_path": f"{FOLDER}/{RESULT_FILE}", "content": RESULT})], ["File created"])
FAIL = Step([("Bash", {"command": "cat missing.txt"})], ["No such file"])
FIND_NOTEBOOKS = Step([("ToolSearch", {"query": "select:NotebookEdit"})], ["NotebookEdit"], adds_tools=True)

TASKS = {
    "codex": [
        Task("functions and a namespace", Codex, "qwen3", [CAT, GET_GOAL, ECHO]),
        Task("a custom tool", Codex, "gpt-5.5", [CAT, APPLY_PATCH]),
        Task("a tool search", Codex, "gpt-5.5", [CAT, FIND_GOALS, GET_GOAL, APPLY_PATCH]),
        Task("tools among the input", Codex, "gpt-6.2-sol", [CAT_IN_CODE, PATCH_IN_CODE]),
    ],
    # Claude Code asks for its thinking blocks to be empty.
    "claude": [
        Task("files and a failing command", ClaudeCode, "qwen3", [READ, FAIL, WRITE], returns_reasoning=False),
        Task("a tool search", ClaudeCode, "qwen3", [READ, FIND_NOTEBOOKS, WRITE], returns_reasoning=False),
        Task("a limit above the context", ClaudeCode, "claude-opus-5-6", [READ, WRITE], returns_reasoning=False),
    ],
}
