"""Runs vLLM's Rust frontend on the scripted core: serve_vllm_rs.py CACHE HANDSHAKE_PORT PORT PROFILE [flags]."""

import asyncio
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from frontend_process import run_together
from plain_tokenizer import PlainTokenizer
from profiles import Profile, find_profile, write_model
from vllm_rs_core import ScriptedCore

FRONTEND = Path(sysconfig.get_path("platlib"), "vllm", "vllm-rs")


def parser_flags(profile: Profile) -> list[str]:
    """Names both parsers, since this frontend picks them by the model unless told otherwise."""
    return [
        f"--reasoning-parser={'qwen3' if profile.reasoning_parser else 'none'}",
        f"--tool-call-parser={profile.call_format if profile.tool_parser else 'none'}",
    ]


def main() -> None:
    cache, handshake_port, port, name, *flags = sys.argv[1:]
    profile = find_profile(name)
    with tempfile.TemporaryDirectory(prefix="thinkwire-vllm-rs-") as scratch:
        # /v1/models shows the path as the model's root, so it is relative and looks like a hub name.
        os.chdir(scratch)
        model = Path("scripted", name)
        write_model(profile, Path(cache, "qwen3"), model)
        args = [
            f"--served-model-name={name}",
            "--disable-log-stats",
            "--data-parallel-size-local=0",  # so that it waits for an engine to join, and starts none
            f"--handshake-port={handshake_port}",
            *parser_flags(profile),
            *flags,
            "--host=127.0.0.1",
            f"--port={port}",
        ]
        core = ScriptedCore(PlainTokenizer(model))
        asyncio.run(run_together([FRONTEND, "serve", model, *args], core.serve(f"tcp://127.0.0.1:{handshake_port}")))


if __name__ == "__main__":
    main()
