"""Runs the tasks of the agents that the arguments name, or of all: main.py NODE_MODULES [AGENT...]."""

import sys
import tempfile
import traceback
from pathlib import Path

from processes import exit_on_sigterm, free_port, proxy, serving
from prompts import check_prompts, generations
from tasks import ANSWER, FILES, FOLDER, RESULT, RESULT_FILE, SECOND_ANSWER, TASKS, Task

VLLM = Path(__file__).parent.parent / "servers/vllm"
PROFILES = ["qwen3-tools", "qwen3-parser-tools"]


def check(task: Task, modules: Path, url: str, journal: Path) -> None:
    journal.write_text("")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        agent = task.agent(modules, url, task.model, Path(home), Path(folder))
        answer = agent.ask("Follow this script: " + task.script().replace(FOLDER, folder), resume=False)
        assert answer == ANSWER, f"the answer is {answer!r}"
        written = Path(folder, RESULT_FILE).read_text()
        assert written == RESULT, f"the file holds {written!r}"
        answer = agent.ask("Thank you.", resume=True)
        assert answer == SECOND_ANSWER, f"the second answer is {answer!r}"
    check_prompts(task, generations(journal))


def passes(profile: str, tasks: list[Task], modules: Path, journal: Path) -> bool:
    port, passed = free_port(), True
    upstream = f"http://127.0.0.1:{port}"
    command = [str(VLLM), str(port), profile, "--served-model-name", *sorted({task.model for task in tasks})]
    with serving(upstream + "/health", *command, THINKWIRE_INTEROP_JOURNAL=str(journal)), proxy(upstream) as url:
        for task in tasks:
            label = f"{profile:19} {task.agent.__name__:11} {task.model:16} {task.name}"
            try:
                check(task, modules, url, journal)
                print(f"ok   {label}", flush=True)
            except Exception as error:
                print(f"FAIL {label}\n{''.join(traceback.format_exception(error, limit=-1))}", flush=True)
                passed = False
    return passed


if __name__ == "__main__":
    exit_on_sigterm()
    modules, *names = sys.argv[1:]
    tasks = [task for name in names or TASKS for task in TASKS[name]]
    with tempfile.NamedTemporaryFile() as journal:
        results = [passes(profile, tasks, Path(modules), Path(journal.name)) for profile in PROFILES]
    sys.exit(0 if all(results) else 1)
