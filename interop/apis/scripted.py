"""Runs the checks against the scripted backend whose path is the argument."""

import sys
from dataclasses import replace

from checks import Server, passes
from processes import exit_on_sigterm, free_port, serving


def run(backend: str, dialect: str, parser: bool) -> bool:
    address = f"127.0.0.1:{free_port()}"
    command = [backend, f"-listen={address}", f"-dialect={dialect}", f"-parser={parser}"]
    name = dialect + " with a parser" * parser
    server = Server(name, dialect, parser, "m", 7, tool_tokens=7, envelope=dialect != "llamacpp")
    if dialect == "ollama":  # it ignores template arguments
        off = {"responses": {"reasoning": {"effort": "none"}}, "messages": {"thinking": {"type": "disabled"}}}
        server = replace(server, off=off)
    with serving(f"http://{address}/health", *command):
        return passes(server, f"http://{address}")


if __name__ == "__main__":
    exit_on_sigterm()
    setups = [("vllm", False), ("vllm", True), ("llamacpp", False), ("llamacpp", True), ("ollama", True)]
    results = [run(sys.argv[1], dialect, parser) for dialect, parser in setups]
    sys.exit(0 if all(results) else 1)
