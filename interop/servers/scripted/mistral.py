"""A weightless model folder with Mistral's own tokenizer, which never makes a special token out of text."""

import json
from importlib.resources import files
from pathlib import Path

from mistral_common.tokens.tokenizers.tekken import Tekkenizer

from profiles import CONTEXT

# The tokenizer that mistral_common ships predates reasoning. These take the place of its spare special tokens.
ADDED = {32: "[ARGS]", 33: "[CALL_ID]", 34: "[THINK]", 35: "[/THINK]"}


def write_model(folder: Path) -> None:
    tekken = json.loads(files("mistral_common").joinpath("data/tekken_240911.json").read_bytes())
    names = {token["rank"]: token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS} | ADDED
    tekken["special_tokens"] = [
        {"rank": rank, "token_str": names.get(rank, f"<SPECIAL_{rank}>"), "is_control": True}
        for rank in range(max(names) + 1)
    ]
    tekken["config"]["version"] = "v13"
    tekken.pop("multimodal", None)
    config = {
        "architectures": ["MistralForCausalLM"],
        "model_type": "mistral",
        "dtype": "bfloat16",
        "vocab_size": tekken["config"]["default_vocab_size"],
        "max_position_embeddings": CONTEXT,
        "num_hidden_layers": 1,
    }
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tekken.json").write_text(json.dumps(tekken))
