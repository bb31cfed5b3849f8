"""Runs the checks against the real servers that the arguments name, or all of them."""

import sys
from collections.abc import Iterator
from pathlib import Path

from checks import THINKING_OFF, Server, passes
from clients import Json
from processes import exit_on_sigterm, free_port, serving

SCRIPTS = Path(__file__).parent.parent / "servers"
NO_EFFORT: Json = {"reasoning": {"effort": "none"}}
DISABLED: Json = {"thinking": {"type": "disabled"}}


def setups(program: str) -> Iterator[tuple[Server, list[str]]]:
    """Yields each way to start a program, with the arguments that follow the port."""
    off = {"responses": NO_EFFORT, "messages": DISABLED}
    if program == "ollama":
        yield Server("ollama", program, True, "smol", 7, envelope=False, off=off), []
    elif program == "llamacpp":
        # The server's grammar forces a thought even with thinking off, and only Responses can replace it.
        off = {"responses": THINKING_OFF | {"grammar": 'root ::= "Four."'}}
        for parser, flags in (True, []), (False, ["--reasoning-format", "none"]):
            name = program + " with a parser" * parser
            yield Server(name, program, parser, "smol", 7, envelope=False, off=off), flags
    else:
        for profile in "opened-tools", "opened-parser-tools":
            # Without a parser, SGLang's Messages route has no switch for thinking.
            switches = {"responses": NO_EFFORT} if (program, profile) == ("sglang", "opened-tools") else off
            name, parser, envelope = f"{program} {profile}", "parser" in profile, program == "vllm"
            yield Server(name, program, parser, profile, 6, tool_tokens=5, envelope=envelope, off=switches), [profile]


def run(server: Server, arguments: list[str]) -> bool:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    ready = "/api/version" if server.program == "ollama" else "/health"
    with serving(url + ready, SCRIPTS / server.program, str(port), *arguments):
        return passes(server, url)


if __name__ == "__main__":
    exit_on_sigterm()
    programs = sys.argv[1:] or ["llamacpp", "ollama", "vllm", "sglang"]
    results = [run(server, arguments) for program in programs for server, arguments in setups(program)]
    sys.exit(0 if all(results) else 1)
