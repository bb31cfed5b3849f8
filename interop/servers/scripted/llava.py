"""Turns a weightless Qwen3 folder into that of a LLaVA model, whose frontend takes images."""

import json
from pathlib import Path

IMAGE, IMAGE_ID, QWEN_IMAGE = "<image>", 151_655, "<|image_pad|>"
SIDE, PATCH = 28, 14  # in pixels, so an image becomes four tokens

# SGLang drops the images for a template that does not walk through a message's parts.
TEMPLATE = r"""
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' }}
  {%- if message.content is string %}
    {{- message.content }}
  {%- elif message.content %}
    {%- for part in message.content %}
      {{- part.text if part.type == 'text' else '<image>' }}
    {%- endfor %}
  {%- endif %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n<think>\n' if add_generation_prompt }}"""


def add_vision(folder: Path) -> None:
    for name in "tokenizer.json", "tokenizer_config.json":
        text = (folder / name).read_text()
        (folder / name).unlink()  # it may be a link into the cache
        (folder / name).write_text(text.replace(QWEN_IMAGE, IMAGE))
    files = {
        "tokenizer_config.json": json.loads((folder / "tokenizer_config.json").read_bytes())
        | {"chat_template": TEMPLATE},
        "config.json": {
            "architectures": ["LlavaForConditionalGeneration"],
            "model_type": "llava",
            "image_token_index": IMAGE_ID,
            "text_config": json.loads((folder / "config.json").read_bytes()),
            "vision_config": {"model_type": "clip_vision_model", "image_size": SIDE, "patch_size": PATCH},
        },
        "preprocessor_config.json": {
            "image_processor_type": "CLIPImageProcessor",
            "size": {"shortest_edge": SIDE},
            "crop_size": {"height": SIDE, "width": SIDE},
        },
        "processor_config.json": {
            "processor_class": "LlavaProcessor",
            "image_token": IMAGE,
            "patch_size": PATCH,
            "num_additional_image_tokens": 1,
            "vision_feature_select_strategy": "default",
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
