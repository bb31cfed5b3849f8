"""The servers and routers that a run can name, and how to start them."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from processes import free_port, serving

SERVERS = Path(__file__).parent.parent / "servers"

ALL_PROFILES = [
    base + parser + tools for base in ("qwen3", "opened") for parser in ("", "-parser") for tools in ("", "-tools")
]
# For servers that are slow to start: any two of the three choices still meet in all four ways.
PAIRWISE_PROFILES = ["qwen3", "opened-tools", "qwen3-parser-tools", "opened-parser"]


@dataclass(frozen=True)
class Target:
    profiles: list[str]
    ready_path: str = "/health"
    worker: str | None = None  # the server that a router stands before
    must_count_exactly: bool = False  # without its reasoning parser


TARGETS = {
    "vllm": Target(PAIRWISE_PROFILES, must_count_exactly=True),
    "smg": Target(PAIRWISE_PROFILES, "/readiness", worker="vllm"),
    "vllm-router": Target(PAIRWISE_PROFILES, "/readiness", worker="vllm"),
    "sglang": Target(PAIRWISE_PROFILES),
    "vllm-rs": Target(ALL_PROFILES),
    "dynamo": Target(ALL_PROFILES, "/v1/models/{profile}", must_count_exactly=True),
}


def install(name: str) -> None:
    subprocess.run([SERVERS / name, "install"], check=True)


@contextmanager
def server(name: str, profile: str, journal: Path, **environment: str) -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    ready_url = url + TARGETS[name].ready_path.format(profile=profile)
    with serving(ready_url, SERVERS / name, str(port), profile, THINKWIRE_INTEROP_JOURNAL=str(journal), **environment):
        yield url


@contextmanager
def router(name: str, worker_url: str) -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with serving(url + TARGETS[name].ready_path, SERVERS / name, str(port), worker_url):
        yield url
