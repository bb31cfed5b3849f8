"""Write the Hugging Face library's ids for the Go test to compare with.

Usage: reference.py OUTPUT_DIR TOKENIZER_DIR...
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from texts import long_runs, texts

Texts = list[tuple[str, str]]


def train(tokenizer: Tokenizer, corpus: Texts, *, byte_level: bool) -> str:
    """Return a small tokenizer.json that can spell every byte."""
    alphabet = pre_tokenizers.ByteLevel.alphabet() if byte_level else ["▁"]
    trainer = trainers.BpeTrainer(vocab_size=2000, limit_alphabet=300, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator((text for _, text in corpus if len(text) < 200), trainer)
    file = json.loads(tokenizer.to_str())
    if not byte_level:
        vocab = file["model"]["vocab"]
        for byte in range(256):
            vocab[f"<0x{byte:02X}>"] = len(vocab)
    trained = Tokenizer.from_str(json.dumps(file))
    trained.add_tokens(["<think>"])
    trained.add_special_tokens(["</think>"])
    return str(trained.to_str())


def other_shapes(corpus: Texts) -> Iterator[tuple[str, str]]:
    """Yield a tokenizer.json for each accepted shape that the published tokenizers lack."""
    gpt2 = Tokenizer(models.BPE(ignore_merges=True))
    gpt2.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    yield "byte_level", train(gpt2, corpus, byte_level=True)

    gemma = Tokenizer(models.BPE(byte_fallback=True))
    gemma.normalizer = normalizers.Replace(" ", "▁")
    gemma.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    gemma.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    yield "sentencepiece", train(gemma, corpus, byte_level=False)

    for scheme, split in ("first", False), ("always", True):
        mistral = Tokenizer(models.BPE(byte_fallback=True))
        mistral.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=split)
        yield f"metaspace_{scheme}", train(mistral, corpus, byte_level=False)


def reference(name: str, path: Path, corpus: Texts) -> dict[str, object]:
    tokenizer = Tokenizer.from_file(str(path))
    cases = [
        {"kind": kind, "text": text, "ids": tokenizer.encode(text, add_special_tokens=False).ids}
        for kind, text in corpus
    ]
    return {"name": name, "path": str(path), "cases": cases}


def main() -> None:
    output, *published = (Path(argument).resolve() for argument in sys.argv[1:])
    corpus = list(texts())
    references = [reference(folder.name, folder / "tokenizer.json", [*corpus, *long_runs()]) for folder in published]
    for name, content in other_shapes(corpus):
        path = output / f"{name}.json"
        path.write_text(content, encoding="utf-8")
        references.append(reference(name, path, corpus))
    (output / "reference.json").write_text(json.dumps(references), encoding="utf-8")


if __name__ == "__main__":
    main()
