"""Runs vLLM 0.10.2's API server on the scripted core: serve_vllm_0_10.py CACHE PORT PROFILE [vLLM flags]."""

import os
import sys
import tempfile
from pathlib import Path

import uvloop
import vllm.platforms
from vllm.platforms.cpu import CpuPlatform

from profiles import Profile, find_profile, write_model

# The wheel is built for CUDA, and its other modules look the platform up as they are imported.
vllm.platforms._current_platform = CpuPlatform()


def parser_flags(profile: Profile) -> list[str]:
    flags = []
    if profile.reasoning_parser:  # this version's qwen3 parser needs the model to write the opener
        flags += ["--reasoning-parser", "deepseek_r1" if profile.prompt_opens else "qwen3"]
    if profile.tool_parser:
        flags += ["--enable-auto-tool-choice", "--tool-call-parser", profile.call_format]
    return flags


def main() -> None:
    cache, port, name, *flags = sys.argv[1:]
    profile = find_profile(name)

    from vllm.entrypoints.openai import api_server, cli_args
    from vllm.utils import FlexibleArgumentParser
    from vllm.v1.engine.core_client import EngineCoreClient

    from vllm_0_10_core import OldScriptedCore

    EngineCoreClient.make_async_mp_client = OldScriptedCore
    with tempfile.TemporaryDirectory(prefix="thinkwire-vllm-") as scratch:
        os.chdir(scratch)
        model = Path("scripted", name)
        write_model(profile, Path(cache, "qwen3"), model)
        args = [
            f"--model={model}",
            f"--served-model-name={name}",
            "--disable-log-stats",
            "--enforce-eager",
            *parser_flags(profile),
            *flags,
            "--host=127.0.0.1",
            f"--port={port}",
        ]
        uvloop.run(api_server.run_server(cli_args.make_arg_parser(FlexibleArgumentParser()).parse_args(args)))


if __name__ == "__main__":
    main()
