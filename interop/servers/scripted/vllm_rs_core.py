"""A stand-in for a headless engine core, which joins vLLM's Rust frontend over ZeroMQ.

Messages are the structs of vllm.v1.engine as msgpack arrays. Importing those would load torch at every start.
"""

import array
import asyncio
from functools import partial
from typing import Any

import zmq.asyncio
from msgspec import msgpack

from generation import Generation, vllm_choice
from plain_tokenizer import PlainTokenizer
from profiles import CONTEXT

ADD, ABORT, UTILITY = b"\0", b"\1", b"\3"
FINISH_REASONS = {None: None, "stop": 0, "length": 1, "error": 3}
REASONING_ENDED = 17  # its place in EngineCoreRequest
DEFAULT_MAX_TOKENS = 16  # a field that has its default is left out
RAW_BYTES = 3  # the msgpack extension type of an inline tensor

ENGINE_FACTS = {
    "vllm_version": "0.35.0",
    "instance_id": "scripted",
    "dtype": "bfloat16",
    "max_model_len": CONTEXT,
    "max_num_batched_tokens": CONTEXT,
    "max_num_seqs": 256,
    "num_gpu_blocks": 4096,
    "block_size": 16,
    "world_size": 1,
    "data_parallel_size": 1,
    "data_parallel_rank": 0,
    "tensor_parallel_size": 1,
    "pipeline_parallel_size": 1,
    "decode_context_parallel_size": 1,
    "dp_stats_address": None,
    "supports_lora": False,
    "max_loras": 0,
}


class ScriptedCore:
    def __init__(self, tokenizer: PlainTokenizer) -> None:
        self.tokenizer = tokenizer
        self.running: dict[str, tuple[Generation, asyncio.Task[None]]] = {}
        self.inputs, self.outputs = engine_socket(zmq.DEALER), engine_socket(zmq.PUSH)

    async def serve(self, handshake_address: str) -> None:
        handshake = engine_socket(zmq.DEALER)
        handshake.connect(handshake_address)
        await handshake.send(msgpack.encode({"status": "HELLO", "local": False, "headless": True}))
        addresses = msgpack.decode(await handshake.recv())["addresses"]
        self.inputs.connect(addresses["inputs"][0])
        self.outputs.connect(addresses["outputs"][0])
        await self.inputs.send(msgpack.encode(ENGINE_FACTS))
        await handshake.send(msgpack.encode({"status": "READY", "local": False, "headless": True}))
        # Left open, it would keep dialling the port, and join the next frontend that listens there.
        handshake.close(linger=1000)
        while True:
            kind, *frames = await self.inputs.recv_multipart()
            message = msgpack.decode(frames[0])
            if kind == ADD:
                self.add(message, frames)
            elif kind == ABORT:
                self.abort(message)
            elif kind == UTILITY:
                self.answer_call(message)

    def add(self, request: list[Any], frames: list[bytes]) -> None:
        name, (_, _, data), _, params = request[:4]
        # A long prompt comes in a frame of its own.
        prompt = array.array("i", frames[data] if isinstance(data, int) else bytes(data.data)).tolist()
        constraint = params.get("structured_outputs") or {}
        generation = Generation(
            request_id=name,
            choice=vllm_choice(name),
            tokenizer=self.tokenizer,
            prompt_ids=prompt,
            max_tokens=min(params.get("max_tokens") or DEFAULT_MAX_TOKENS, CONTEXT - len(prompt)),
            stop_ids=params.get("stop_token_ids") or (),
            details={
                "sampling": params,
                "structured_outputs": {key: value for key, value in constraint.items() if value and key[0] != "_"}
                or None,
                "reasoning_ended": request[REASONING_ENDED],
            },
        )
        task = generation.start(partial(self.emit, name, params.get("logprobs")))
        task.add_done_callback(lambda _: self.running.pop(name, None))
        self.running[name] = generation, task

    def emit(self, name: str, top: int | None, ids: list[int], end: str | None) -> None:
        logprobs = made_up_logprobs(ids, top) if ids and top is not None else None
        stop_token = ids[-1] if end == "stop" and ids[-1] != self.tokenizer.eos_token_id else None
        output = [name, ids, logprobs, None, None, FINISH_REASONS[end], stop_token]
        self.outputs.send(msgpack.encode([0, [output], None, 0.0, None, [name] if end else None]))

    def abort(self, names: list[str]) -> None:
        for name in self.running.keys() & names:
            generation, task = self.running[name]
            task.cancel()
            generation.finish("abort")

    def answer_call(self, call: list[Any]) -> None:
        _, call_id, method, _ = call
        result = ["generate"] if method == "get_supported_tasks" else None
        self.outputs.send(msgpack.encode([0, [], None, 0.0, [call_id, None, [None, result]]]))


def engine_socket(kind: int) -> zmq.asyncio.Socket:
    socket = zmq.asyncio.Context.instance().socket(kind)
    socket.identity = b"\0\0"  # the engine's rank
    socket.linger = 0
    return socket


def made_up_logprobs(ids: list[int], top: int) -> list[Any]:
    """Gives a row per token: the token itself, then the top candidates, of which it is the first."""
    ranks, shape = [0, *range(top)], [len(ids), top + 1]
    candidates = tensor("<i4", shape, array.array("i", [abs(token - rank) for token in ids for rank in ranks]))
    values = tensor("<f4", shape, array.array("f", [-0.5 - rank for rank in ranks] * len(ids)))
    return [candidates, values, tensor("<i4", [len(ids)], array.array("i", [1] * len(ids))), None]


def tensor(dtype: str, shape: list[int], values: array.array) -> list[Any]:
    return [dtype, shape, msgpack.Ext(RAW_BYTES, values.tobytes())]
