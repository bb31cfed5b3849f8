"""Runs the tasks of the agents that the arguments name, or of all: main.py CACHE [AGENT...]."""

import sys
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path

from processes import exit_on_sigterm, free_port, proxy, serving
from prompts import check_prompts, generations
from tasks import ANSWER, FILES, FOLDER, MARKER_TASKS, RESULT_FILE, SECOND_ANSWER, TASKS, THOUGHT, Task

SERVERS = Path(__file__).parent.parent / "servers"
HIDING = """stages:
  reasoning_split:
  tool_calls:
  history: {restore: true}
  token_count:
  usage_injection:
  include_reasoning: {enforce: true, default: false}
"""


@dataclass(frozen=True)
class Setup:
    program: str
    profile: str
    tasks: dict[str, list[Task]]
    configs: tuple[str, ...] = ("",)


SETUPS = [
    Setup("vllm", "qwen3-tools", TASKS),
    Setup("vllm", "qwen3-parser-tools", TASKS),
    Setup("vllm", "coder", MARKER_TASKS, ("", HIDING)),
    Setup("sglang", "qwen3", MARKER_TASKS, ("", HIDING)),
]


def check(task: Task, profile: str, cache: Path, url: str, journal: Path, hidden: bool) -> None:
    journal.write_text("")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        agent = task.agent(cache, url, task.model, Path(home), Path(folder))
        answer = agent.ask("Follow this script: " + task.script(profile).replace(FOLDER, folder), resume=False)
        assert answer == ANSWER, f"the answer is {answer!r}"
        written = Path(folder, RESULT_FILE).read_text()
        assert written == task.result, f"the file holds {written!r}"
        answer = agent.ask("Thank you.", resume=True)
        assert answer == SECOND_ANSWER, f"the second answer is {answer!r}"
        kept = b"".join(path.read_bytes() for path in Path(home).rglob("*") if path.is_file() and not path.is_symlink())
        assert SECOND_ANSWER.encode() in kept, "the agent has kept no record of the conversation"
        assert not (hidden and THOUGHT.encode() in kept), "the agent's record has a hidden thought"
    check_prompts(task, generations(journal))


def passes(setup: Setup, tasks: list[Task], cache: Path, upstream: str, journal: Path) -> bool:
    passed = True
    for config in setup.configs:
        with proxy(upstream, config) as url:
            for task in tasks:
                server = f"{setup.program} {setup.profile}{', hidden' * bool(config)}"
                label = f"{server:24} {task.agent.__name__:16} {task.model:16} {task.name}"
                try:
                    check(task, setup.profile, cache, url, journal, hidden=bool(config))
                    print(f"ok   {label}", flush=True)
                except Exception as error:
                    print(f"FAIL {label}\n{''.join(traceback.format_exception(error, limit=-1))}", flush=True)
                    passed = False
    return passed


def run(setup: Setup, tasks: list[Task], cache: Path) -> bool:
    port = free_port()
    upstream, command = f"http://127.0.0.1:{port}", [str(SERVERS / setup.program), str(port), setup.profile]
    if setup.program == "vllm":  # SGLang answers to any name
        command += ["--served-model-name", *sorted({task.model for task in tasks})]
    with (
        tempfile.NamedTemporaryFile() as journal,
        serving(upstream + "/health", *command, THINKWIRE_INTEROP_JOURNAL=journal.name),
    ):
        return passes(setup, tasks, cache, upstream, Path(journal.name))


if __name__ == "__main__":
    exit_on_sigterm()
    cache, *names = sys.argv[1:]
    if unknown := set(names) - set(MARKER_TASKS):
        sys.exit(f"unknown agent {unknown.pop()!r}; the agents are {', '.join(MARKER_TASKS)}")
    chosen = [
        (setup, [task for name in names or MARKER_TASKS for task in setup.tasks.get(name, [])]) for setup in SETUPS
    ]
    results = [run(setup, tasks, Path(cache)) for setup, tasks in chosen if tasks]
    sys.exit(0 if all(results) else 1)
