"""Starts the servers and proxies that a check needs, and stops them afterwards."""

import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: list[str], port: int, ready: str, patience: float = 300) -> Iterator[str]:
    """Runs a command until the block ends, and yields its URL once the path `ready` answers."""
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + patience
            while not answers(url + ready):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-4000:].decode(errors='replace')}")
                time.sleep(0.05)
            yield url
        finally:
            process.terminate()


def answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def proxy(upstream: str, **settings: Any) -> Iterator[str]:
    port = free_port()
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump({"listen": f"127.0.0.1:{port}", "upstream": {"url": upstream}, **settings}, config)
        config.flush()
        with serving([os.environ["THINKWIRE_BINARY"], "--config", config.name], port, "/thinkwire/readyz") as url:
            yield url
