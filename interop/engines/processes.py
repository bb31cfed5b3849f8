"""Runs servers on loopback for the length of a `with` block."""

import itertools
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE = 300  # seconds; it only keeps a broken run from hanging

_ports = itertools.count(int(os.environ.get("THINKWIRE_INTEROP_PORT", "18500")))


def binary() -> str:
    return os.environ["THINKWIRE_BINARY"]


def free_port() -> int:
    """Returns the next port that nothing listens on, counting from THINKWIRE_INTEROP_PORT."""
    while True:
        port = next(_ports)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for(what: str, done: Callable[[], object], seconds: float = PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)


@contextmanager
def serving(ready_url: str, *command: str | Path, **environment: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a server until the block ends. Its output is shown only if it fails to start."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment, process_group=0) as process,
    ):

        def ready() -> bool:
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{command[0]} ended with status {process.returncode}:\n{log.read()[-4000:]}")
            with suppress(OSError), urllib.request.urlopen(ready_url, timeout=5):
                return True
            return False

        try:
            wait_for(ready_url, ready)
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # the group is the server's own, with its workers


@contextmanager
def proxy(upstream: str, config: str = "") -> Iterator[str]:
    """Yields the URL of a thinkwire, which has a file only if there is a config."""
    address = f"127.0.0.1:{free_port()}"
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(config, file=file, flush=True)
        flags = ["--upstream", upstream, "--listen", address, *(["--config", file.name] if config else [])]
        with serving(f"http://{address}/thinkwire/healthz", binary(), *flags):
            yield f"http://{address}"


def exit_on_sigterm() -> None:
    """Makes SIGTERM unwind the `with` blocks, as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
