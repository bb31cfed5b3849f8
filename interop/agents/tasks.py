"""The tasks. In each, the model reads two files, writes a third and answers, with the tools of one agent."""

import json
from dataclasses import dataclass
from typing import Any

from markup import markup
from programs import Agent, AgentsSDK, AgentsSDKOnChat, ClaudeCode, Codex, Opencode

FILES = {"first.txt": "apricot\n", "second.txt": "blueberry\n"}
RESULT_FILE, RESULT = "result.txt", "größe 🦩\n"
MARKERS = """A call opens with <tool_call>, then <function=name> and <parameter=key>, or {"name": "größe 🦩"}.
</parameter>
ends a value, and </function> and </tool_call> end the call.
<think> and </think> hold a thought.
"""
THOUGHT = "This is step"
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
    result: str = RESULT

    def script(self, profile: str) -> str:
        """Writes the task in the syntax of ../servers/README.md."""
        answers = ["\n".join(markup(profile, *call) for call in step.calls) for step in self.steps]
        answers += [ANSWER, SECOND_ANSWER]
        answers[0] = "Let me look.\n" + answers[0]
        thought = THOUGHT.replace(" ", "<|cut|> ")  # so that only the model's output has it in one piece
        turns = [f"<|turn|>think:{thought} {number}.<|answer|>{answer}" for number, answer in enumerate(answers)]
        return "".join(turns) + "<|done|>"


def patch(text: str) -> str:
    lines = "".join(f"+{line}\n" for line in text.splitlines())
    return f"*** Begin Patch\n*** Add File: {RESULT_FILE}\n{lines}*** End Patch\n"


def code(source: str) -> tuple[str, dict[str, Any]]:
    return "exec", {"input": f"text(await tools.{source})"}


FRUITS = [text.strip() for text in FILES.values()]
PATCH = patch(RESULT)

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
    "claude": [
        Task("files and a failing command", ClaudeCode, "qwen3", [READ, FAIL, WRITE]),
        Task("a tool search", ClaudeCode, "qwen3", [READ, FIND_NOTEBOOKS, WRITE]),
        Task("a limit above the context", ClaudeCode, "claude-opus-5-6", [READ, WRITE]),
    ],
}


def read_and_write(read: str, write: str, path: str, text: str, result: str) -> list[Step]:
    return [
        Step([(read, {path: f"{FOLDER}/{name}"}) for name in FILES], FRUITS),
        Step([(write, {path: f"{FOLDER}/{RESULT_FILE}", text: MARKERS})], [result]),
    ]


def with_markers(agent: type[Agent], model: str, steps: list[Step]) -> Task:
    return Task("a file of markers", agent, model, steps, MARKERS)


SDK_STEPS = read_and_write("read_file", "write_file", "path", "text", "Written.")

# These are for a proxy that parses the calls itself.
MARKER_TASKS = {
    "codex": [with_markers(Codex, "gpt-5.5", [CAT, Step([("apply_patch", {"input": patch(MARKERS)})], ["Success"])])],
    "claude": [with_markers(ClaudeCode, "qwen3", read_and_write("Read", "Write", "file_path", "content", "created"))],
    "opencode": [with_markers(Opencode, "qwen3", read_and_write("read", "write", "filePath", "content", "Wrote"))],
    "agents-sdk": [with_markers(agent, "qwen3", SDK_STEPS) for agent in (AgentsSDK, AgentsSDKOnChat)],
}
