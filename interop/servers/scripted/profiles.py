"""The scripted servers' profiles, and the weightless model folder of each."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from llava import add_vision

CONTEXT = 65_536

# The generation prompt of Qwen3's template ends in a branch for thinking off.
THINKING_OFF = r"{{- '<think>\n\n</think>\n\n' }}"
OTHERWISE_OPEN = r"{%- else %}{{- '<think>\n' }}"

# How the template writes an earlier call, in Qwen3's format and in Qwen3-Coder's.
JSON_CALL = re.compile(r"""\{\{- '<tool_call>\\n\{"name": "' }}.*?</tool_call>' }}""", re.DOTALL)
CODER_CALL = r"""{{- '<tool_call>\n<function=' + tool_call.name + '>\n' }}
{%- for key, value in tool_call.arguments | items %}
    {{- '<parameter=' + key + '>\n' + (value if value is string else value | tojson) + '\n</parameter>\n' }}
{%- endfor %}
{{- '</function>\n</tool_call>' }}"""


@dataclass(frozen=True)
class Profile:
    name: str
    prompt_opens: bool
    reasoning_parser: bool
    tool_parser: bool
    vision: bool = False
    call_format: str = "hermes"


PROFILES = {
    name: Profile(name, base != "qwen3", bool(parser), bool(tools), call_format=call_format)
    for base, call_format in {"qwen3": "hermes", "opened": "hermes", "coder": "qwen3_coder"}.items()
    for parser in ("", "-parser")
    for tools in ("", "-tools")
    for name in [base + parser + tools]
}
PROFILES["vision"] = Profile("vision", prompt_opens=True, reasoning_parser=False, tool_parser=True, vision=True)


def find_profile(name: str) -> Profile:
    if name not in PROFILES:
        sys.exit(f"unknown profile {name!r}; the profiles are {', '.join(PROFILES)}")
    return PROFILES[name]


def write_model(profile: Profile, tokenizer: Path, folder: Path) -> None:
    """Fills folder with everything that a frontend reads from a Qwen3 checkpoint."""
    settings = json.loads((tokenizer / "tokenizer_config.json").read_bytes())
    if profile.prompt_opens:
        if settings["chat_template"].count(THINKING_OFF) != 1:
            raise ValueError("the chat template is not Qwen3's")
        settings["chat_template"] = settings["chat_template"].replace(THINKING_OFF, THINKING_OFF + OTHERWISE_OPEN)
    if profile.call_format == "qwen3_coder":
        before, after = JSON_CALL.split(settings["chat_template"])
        settings["chat_template"] = before + CODER_CALL + after
    config = {
        "architectures": ["Qwen3ForCausalLM"],
        "model_type": "qwen3",
        "transformers_version": "4.51.0",
        "dtype": "bfloat16",
        "vocab_size": 151_936,
        "eos_token_id": 151_645,
        "max_position_embeddings": CONTEXT,
        "num_hidden_layers": 1,
    }
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "tokenizer.json").symlink_to(tokenizer / "tokenizer.json")
    if profile.vision:
        add_vision(folder)
