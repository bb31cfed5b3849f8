"""Reads the bytes of each token from a byte-level BPE's tokenizer.json."""

import functools
import json
from pathlib import Path

END_OF_SEQUENCE = "<|im_end|>"  # it has no text in a reply

Vocabulary = dict[int, bytes]


@functools.cache
def read_vocabulary(path: Path) -> Vocabulary:
    # A printable byte is spelled as itself, and the others as the code points from 256 up.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = sorted(set(range(256)) - set(printable))
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + n): byte for n, byte in enumerate(others)}
    tokenizer = json.loads(path.read_bytes())
    vocabulary = {token: bytes(map(byte_of.__getitem__, text)) for text, token in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        vocabulary[token["id"]] = b"" if token["content"] == END_OF_SEQUENCE else token["content"].encode()
    return vocabulary
