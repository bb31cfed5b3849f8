"""Runs the checks against the mock backend whose path is the argument."""

import sys
import tempfile
from pathlib import Path

from plans import SCRIPTED, TEXT, Plan, passes
from processes import exit_on_sigterm, free_port, serving
from session import Server

CONTEXT = 2048
SETUPS = [("vllm", False, SCRIPTED), ("vllm", True, SCRIPTED), ("llamacpp", True, [TEXT]), ("ollama", True, [TEXT])]


def run(backend: str, dialect: str, parser: bool, plans: list[Plan]) -> bool:
    address = f"127.0.0.1:{free_port()}"
    with tempfile.NamedTemporaryFile() as journal:
        name = f"mock {dialect}" + " with a parser" * parser
        server = Server(name, dialect, "m", parser, Path(journal.name), CONTEXT, thought_tokens=7)
        flags = {"listen": address, "dialect": dialect, "parser": parser, "context": CONTEXT, "journal": journal.name}
        with serving(f"http://{address}/health", backend, *(f"-{flag}={value}" for flag, value in flags.items())):
            return passes(server, f"http://{address}", plans)


if __name__ == "__main__":
    exit_on_sigterm()
    results = [run(sys.argv[1], *setup) for setup in SETUPS]
    sys.exit(0 if all(results) else 1)
