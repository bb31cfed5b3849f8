"""Runs Dynamo's frontend on the scripted worker: serve_dynamo.py CACHE PORT PROFILE [frontend flags]."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from dynamo_worker import serve_worker
from frontend_process import run_together
from profiles import find_profile, write_model


def main() -> None:
    cache, port, name, *flags = sys.argv[1:]
    profile = find_profile(name)
    with tempfile.TemporaryDirectory(prefix="thinkwire-dynamo-") as scratch:
        os.environ["DYN_FILE_KV"] = str(Path(scratch, "discovery"))  # where the frontend finds the worker
        os.environ["HOME"] = scratch  # where it keeps copies of the model's files
        model = Path(scratch, name)
        write_model(profile, Path(cache, "qwen3"), model)
        frontend = [sys.executable, "-m", "dynamo.frontend", "--enable-anthropic-api", *flags]
        address = ["--http-host=127.0.0.1", f"--http-port={port}"]
        asyncio.run(run_together([*frontend, *address], serve_worker(profile, model)))


if __name__ == "__main__":
    main()
