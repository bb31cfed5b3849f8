"""Writes a call as the model of a scripted profile does."""

import json
from typing import Any


def call_format(profile: str) -> str:
    return "qwen3_coder" if profile.startswith("coder") else "hermes"


def markup(profile: str, name: str, arguments: dict[str, Any]) -> str:
    if call_format(profile) == "hermes":
        return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"
    values = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{values}</function>\n</tool_call>"
