"""Runs the checks against the real servers that the arguments name, or all of them."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from plans import IMAGES, SCRIPTED, STORED, TEXT, USUAL, Plan, passes
from processes import exit_on_sigterm, free_port, serving
from session import Server

SCRIPTS = Path(__file__).parent.parent / "servers"
PROGRAMS = ["llamacpp", "ollama", "vllm-0.10", "vllm", "sglang"]
OWN_FAULTS = {
    "llamacpp": {"schema": "the server refuses a schema under --reasoning-format none"},
    "vllm-0.10 opened-parser-tools": {"thinking_off": "the server's parser takes the answer for reasoning"},
    "sglang opened-parser-tools": {"text_before_calls": "the server's parser trims the text only in a whole reply"},
}


@dataclass(frozen=True)
class Setup:
    server: Server
    plans: list[Plan]
    arguments: list[str] = field(default_factory=list)  # after the port
    environment: dict[str, str] = field(default_factory=dict)


def setups(program: str, journal: Path) -> Iterator[Setup]:
    def smol(name: str, parser: bool) -> Server:
        return Server(
            name, program, "smol", parser, None, context=2048, thought_tokens=7, own_faults=OWN_FAULTS.get(name, {})
        )

    def scripted(profile: str, plans: list[Plan], **environment: str) -> Setup:
        name, parser = f"{program} {profile}", "parser" in profile
        faults = OWN_FAULTS.get(name, {})
        server = Server(name, program, profile, parser, journal, context=65_536, thought_tokens=6, own_faults=faults)
        return Setup(server, plans, [profile], environment | {"THINKWIRE_INTEROP_JOURNAL": str(journal)})

    if program == "ollama":
        yield Setup(smol(program, True), [TEXT])
    elif program == "llamacpp":
        no_grammar = {"THINKWIRE_INTEROP_GRAMMAR": ""}
        yield Setup(smol(program, False), USUAL, ["--reasoning-format", "none"], no_grammar)
        yield Setup(smol(program + " with a parser", True), USUAL, [], no_grammar)
    else:
        yield scripted("opened-tools", SCRIPTED)
        yield scripted("opened-parser-tools", SCRIPTED)
        yield scripted("vision", [IMAGES])
    if program == "vllm":
        yield scripted("opened-tools", [STORED], VLLM_ENABLE_RESPONSES_API_STORE="1")
        yield scripted("opened-parser-tools", [STORED], VLLM_ENABLE_RESPONSES_API_STORE="1")


def run(setup: Setup) -> bool:
    port, program = free_port(), setup.server.program
    url = f"http://127.0.0.1:{port}"
    ready = "/api/version" if program == "ollama" else "/health"
    with serving(url + ready, SCRIPTS / program, str(port), *setup.arguments, **setup.environment):
        return passes(setup.server, url, setup.plans)


if __name__ == "__main__":
    exit_on_sigterm()
    with tempfile.NamedTemporaryFile() as journal:
        results = [run(setup) for program in sys.argv[1:] or PROGRAMS for setup in setups(program, Path(journal.name))]
    sys.exit(0 if all(results) else 1)
