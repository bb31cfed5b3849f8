"""Runs SGLang's server on the scripted scheduler: serve_sglang.py CACHE PORT PROFILE [SGLang flags]."""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

from profiles import Profile, find_profile, write_model

# SGLang imports its compiled kernels everywhere, and nothing here calls them. This is
# at the top level because its child processes start by importing this module.
sys.modules["sgl_kernel"] = MagicMock(__spec__=None)


def parser_flags(profile: Profile) -> list[str]:
    flags = []
    if profile.reasoning_parser:
        flags += ["--reasoning-parser", "qwen3"]
    if profile.tool_parser:
        flags += ["--tool-call-parser", profile.call_format]
    return flags


def main() -> None:
    cache, port, name, *flags = sys.argv[1:]
    profile = find_profile(name)

    from sglang.srt.entrypoints.http_server import launch_server
    from sglang.srt.server_args import prepare_server_args

    from sglang_scheduler import run_scheduler

    with tempfile.TemporaryDirectory(prefix="thinkwire-sglang-") as scratch:
        os.chdir(scratch)
        model = Path("scripted", name)
        write_model(profile, Path(cache, "qwen3"), model)
        args = [
            f"--model-path={model}",
            f"--served-model-name={name}",
            "--device=cpu",
            *parser_flags(profile),
            *flags,
            "--host=127.0.0.1",
            f"--port={port}",
        ]
        launch_server(prepare_server_args(args), run_scheduler_process_func=run_scheduler)


if __name__ == "__main__":
    main()
