"""Gives each client library the same jobs, and judges what it shows."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import scenarios
from chat import Json
from processes import PATIENCE
from proxies import Proxies

DRIVERS = Path(__file__).parent / "drivers"


@dataclass(frozen=True)
class Library:
    name: str
    command: list[str | Path]
    shows_reasoning: bool = True


@dataclass(frozen=True)
class Job:
    name: str
    url: str
    scenario: str
    stream: bool = True
    hidden: bool = False


def quick_libraries(cache: Path, work: Path) -> list[Library]:
    python, node = cache / "clients-python/bin/python", cache / "clients-node/bin/node"
    return [
        Library("openai for Python", [python, DRIVERS / "with_openai.py"]),
        Library("openai for Node.js", [node, work / "with_openai.mjs"]),
        Library("openai for Go", [work / "openai-go"]),
        Library("Vercel AI SDK", [node, work / "with_ai_sdk.mjs"]),
        Library("LangChain ChatOpenAI", [python, DRIVERS / "with_langchain.py", "ChatOpenAI"], shows_reasoning=False),
        Library("LangChain ChatDeepSeek", [python, DRIVERS / "with_langchain.py", "ChatDeepSeek"]),
    ]


def litellm(cache: Path) -> Library:
    return Library("LiteLLM", [cache / "litellm/bin/python", DRIVERS / "with_litellm.py"])


def jobs(proxies: Proxies) -> list[Job]:
    return [
        Job("streamed", proxies.plain, "plain"),
        Job("whole", proxies.plain, "plain", stream=False),
        Job("folded", proxies.folding, "plain", stream=False),
        Job("tool call, streamed", proxies.plain, "tool"),
        Job("tool call, whole", proxies.plain, "tool", stream=False),
        Job("tool call, folded", proxies.folding, "tool", stream=False),
        Job("hidden, streamed", proxies.hiding, "plain", hidden=True),
        Job("hidden, whole", proxies.hiding, "plain", stream=False, hidden=True),
        Job("comment heartbeats", proxies.comments, "slow"),
        Job("chunk heartbeats", proxies.chunks, "slow"),
        Job("cut stream", proxies.plain, "cut"),
    ]


def expected(job: Job, library: Library) -> Json:
    return {
        "reasoning": scenarios.REASONING if library.shows_reasoning and not job.hidden else "",
        "answer": "" if job.scenario == "tool" else scenarios.ANSWER,
        "calls": [scenarios.CALL] if job.scenario == "tool" else [],
        "completion_tokens": scenarios.completion_tokens(job.scenario),
        "reasoning_tokens": scenarios.REASONING_TOKENS,
    }


def faults(library: Library, proxies: Proxies) -> Iterator[str]:
    todo = jobs(proxies)
    common = {"model": scenarios.MODEL, "tools": scenarios.TOOLS}
    orders = [common | {"url": job.url + "/v1", "prompt": job.scenario, "stream": job.stream} for job in todo]
    output = subprocess.check_output(library.command, input=json.dumps(orders), text=True, timeout=PATIENCE)
    for job, result in zip(todo, json.loads(output), strict=True):
        if job.scenario == "cut":
            if "error" not in result:
                yield f"{job.name}: no error, but {result}"
        elif result != expected(job, library):
            yield f"{job.name}: {result}, not {expected(job, library)}"
