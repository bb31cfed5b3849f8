"""Runs vLLM's API server on the scripted core: serve_vllm.py CACHE PORT PROFILE [vLLM flags]."""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

from vllm import ModelRegistry
from vllm.entrypoints.launchers.api_server import entry
from vllm.platforms.cpu import CpuPlatform
from vllm.v1.engine.core_client import EngineCoreClient

import mistral
from profiles import Profile, find_profile, write_model
from vllm_core import ScriptedCore


def parser_flags(profile: Profile) -> list[str]:
    flags = []
    if profile.reasoning_parser:
        flags += ["--reasoning-parser", "qwen3"]
    if profile.tool_parser:
        flags += ["--enable-auto-tool-choice", "--tool-call-parser", profile.call_format]
    return flags


def register_llava() -> None:
    """Loads LLaVA's frontend without torchvision, which only its Pixtral variant needs."""
    sys.modules["transformers.models.pixtral.image_processing_pixtral"] = MagicMock()
    from vllm.model_executor.models.llava import LlavaForConditionalGeneration

    ModelRegistry.register_model("LlavaForConditionalGeneration", LlavaForConditionalGeneration)


def prepare(name: str, cache: Path, model: Path) -> list[str]:
    """Writes a profile's model folder, and returns its flags."""
    if name == "tekken":
        mistral.write_model(model)
        return ["--tokenizer-mode", "mistral"]
    profile = find_profile(name)
    if profile.vision:
        register_llava()
    write_model(profile, cache / "qwen3", model)
    return parser_flags(profile)


def main() -> None:
    cache, port, name, *flags = sys.argv[1:]
    EngineCoreClient.make_async_mp_client = ScriptedCore
    CpuPlatform.check_and_update_config = lambda *_: None  # prepares workers, and demands Triton for them
    with tempfile.TemporaryDirectory(prefix="thinkwire-vllm-") as scratch:
        # /v1/models shows the path as the model's root, so it is relative and looks like a hub name.
        os.chdir(scratch)
        model = Path("scripted", name)
        own_flags = prepare(name, Path(cache), model)
        sys.argv[1:] = [
            f"--model={model}",
            f"--served-model-name={name}",
            "--disable-log-stats",
            "--enforce-eager",
            *own_flags,
            *flags,
            "--host=127.0.0.1",
            f"--port={port}",
        ]
        entry.main()


if __name__ == "__main__":
    main()
