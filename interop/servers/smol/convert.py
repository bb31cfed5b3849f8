"""Converts SmolLM2 from Hugging Face's layout to GGUF: convert.py SOURCE TEMPLATE OUTPUT."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

# SmolLM2 has no reasoning markers. Two control tokens that chat never uses
# become them, so that each marker is one token, as in a reasoning model. Each
# trades embeddings with a word, so that the model reads and writes it as that word.
MARKERS = [("<think>", "<jupyter_start>", "Thinking"), ("</think>", "<jupyter_text>", "Answer")]


def read_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Reads a safetensors file of bfloat16 values, a type that numpy lacks."""
    data = memoryview(path.read_bytes())
    body = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(bytes(data[8:body]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}, not BF16")
        start, end = entry["data_offsets"]
        upper_halves = np.frombuffer(data[body + start : body + end], dtype="<u2")
        yield name, (upper_halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorders each head's rows from two rotary halves to the adjacent pairs of llama.cpp."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("smol")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    vocab = tokenizer["model"]["vocab"]
    tokens = sorted(vocab, key=vocab.get)
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for added in tokenizer["added_tokens"]:
        types[added["id"]] = gguf.TokenType.CONTROL
    for marker, unused, _ in MARKERS:
        tokens[vocab[unused]] = marker
        types[vocab[unused]] = gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], vocab: dict[str, int], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, weight in read_tensors(path):
        if name.endswith("q_proj.weight"):
            weight = interleave(weight, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weight = interleave(weight, config["num_key_value_heads"])
        elif name.endswith("embed_tokens.weight"):
            for _, unused, word in MARKERS:
                weight[[vocab[unused], vocab[word]]] = weight[[vocab[word], vocab[unused]]]
        target = names.get_name(name, try_suffixes=(".weight",))
        if weight.ndim == 1:
            writer.add_tensor(target, weight)
        else:
            writer.add_tensor(target, gguf.quantize(weight, q8), raw_dtype=q8)


def main() -> None:
    source, template, output = map(Path, sys.argv[1:])
    config = json.loads((source / "config.json").read_bytes())
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(template.read_text())
    add_weights(writer, config, tokenizer["model"]["vocab"], source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
