"""Runs the checks against the scripted backend whose path is the argument."""

import sys
from dataclasses import replace

from checks import Server, passes
from processes import free_port, serving


def run(backend: str, dialect: str, parser: bool) -> bool:
    port = free_port()
    command = [backend, f"-listen=127.0.0.1:{port}", f"-dialect={dialect}", f"-parser={parser}"]
    server = Server(dialect + " with a parser" * parser, "m", 7, envelope=dialect != "llamacpp")
    if dialect == "ollama":  # it ignores template arguments
        off = {"responses": {"reasoning": {"effort": "none"}}, "messages": {"thinking": {"type": "disabled"}}}
        server = replace(server, off=off)
    with serving(command, port, "/health") as url:
        return passes(server, url)


if __name__ == "__main__":
    setups = [("vllm", False), ("vllm", True), ("llamacpp", False), ("llamacpp", True), ("ollama", True)]
    results = [run(sys.argv[1], dialect, parser) for dialect, parser in setups]
    sys.exit(0 if all(results) else 1)
