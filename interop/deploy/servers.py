"""Start servers on loopback for the length of a `with` block."""

import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PATIENCE = 60  # seconds; it only keeps a broken run from hanging


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def get(url: str) -> bytes:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE) as response:
        return bytes(response.read())


def wait_for(problem: Callable[[], str]) -> None:
    """Poll until there is no problem, or fail with the last one."""
    deadline = time.monotonic() + PATIENCE
    while found := problem():
        if time.monotonic() > deadline:
            raise TimeoutError(found)
        time.sleep(0.2)


@contextmanager
def serving(ready_url: str, *command: str | Path) -> Iterator[None]:
    """Run a server, which must become ready and later exit cleanly on SIGTERM."""
    with subprocess.Popen(command) as process:

        def problem() -> str:
            if process.poll() is not None:
                raise subprocess.CalledProcessError(process.returncode, command)
            try:
                get(ready_url)
            except OSError as error:
                return f"{ready_url}: {error}"
            return ""

        try:
            wait_for(problem)
            yield
            process.terminate()
            if status := process.wait(PATIENCE):
                raise subprocess.CalledProcessError(status, command)
        finally:
            process.kill()


@contextmanager
def proxied_mock(programs: Path, *flags: str) -> Iterator[str]:
    """Yield the address of a thinkwire in front of the mock backend."""
    mock = free_address()
    with serving(f"http://{mock}/v1/models", programs / "thinkwire-bench", "mock", "--listen", mock, "--pace=2ms"):
        proxy = free_address()
        addresses = "--listen", proxy, "--upstream", f"http://{mock}"
        with serving(f"http://{proxy}/thinkwire/readyz", programs / "thinkwire", *addresses, *flags):
            yield proxy


def run_load(programs: Path, proxy: str, *flags: str) -> None:
    """Send requests, and fail unless every reply is split and has the exact count."""
    command = programs / "thinkwire-bench", "run", "--url", f"http://{proxy}", "--expect=split", "--requests=50"
    result = subprocess.run([*command, *flags], stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise RuntimeError(f"the load failed:\n{result.stdout}")
