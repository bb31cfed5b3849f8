"""Qwen3's tokenizer for the engines whose frontend keeps its own in another process."""

from pathlib import Path

from tokenizers import Tokenizer


class PlainTokenizer:
    """Has what a Generation uses of a transformers tokenizer."""

    def __init__(self, folder: Path) -> None:
        self.inner = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.eos_token_id: int = self.inner.token_to_id("<|im_end|>")

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return self.inner.encode(text, add_special_tokens=add_special_tokens).ids

    def decode(self, ids: list[int]) -> str:
        return self.inner.decode(ids, skip_special_tokens=False)
