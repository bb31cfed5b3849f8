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
        yield Server("ollama", "smol", 7, envelope=False, tools=False, off=off), []
    elif program == "llamacpp":
        # The server's grammar forces a thought even with thinking off, and only Responses can replace it.
        off = {"responses": THINKING_OFF | {"grammar": 'root ::= "Four."'}}
        for flags in [], ["--reasoning-format", "none"]:
            yield Server("llamacpp" + " with a parser" * (not flags), "smol", 7, False, False, off), flags
    else:
        for profile in "opened-tools", "opened-parser-tools":
            # Without a parser, SGLang's Messages route has no switch for thinking.
            switches = {"responses": NO_EFFORT} if (program, profile) == ("sglang", "opened-tools") else off
            yield Server(f"{program} {profile}", profile, 6, envelope=program == "vllm", off=switches), [profile]


def run(program: str, server: Server, arguments: list[str]) -> bool:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    ready = "/api/version" if program == "ollama" else "/health"
    with serving(url + ready, SCRIPTS / program, str(port), *arguments):
        return passes(server, url)


if __name__ == "__main__":
    exit_on_sigterm()
    programs = sys.argv[1:] or ["llamacpp", "ollama", "vllm", "sglang"]
    results = [run(program, server, arguments) for program in programs for server, arguments in setups(program)]
    sys.exit(0 if all(results) else 1)
