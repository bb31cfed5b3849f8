"""A stand-in for SGLang's scheduler process. Stop rules, the reasoning count and output batches stay SGLang's."""

import asyncio
from functools import partial
from http import HTTPStatus
from multiprocessing.connection import Connection
from typing import Any

import zmq.asyncio
from sglang.srt.hf_transformers import get_tokenizer
from sglang.srt.managers import io_struct
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_ABORT
from sglang.srt.managers.scheduler_components.ipc_channels import SchedulerIpcChannels
from sglang.srt.managers.scheduler_components.output_streamer import SchedulerOutputStreamer
from sglang.srt.runtime_context import SpawnRanks, get_serving, publish
from sglang.srt.speculative.spec_info import SpeculativeAlgorithm

from generation import Generation
from profiles import CONTEXT
from script import CLOSE

SAMPLING_FIELDS = ("max_new_tokens", "temperature", "top_p", "stop_strs", "skip_special_tokens", "custom_params")
CONSTRAINT_FIELDS = ("json_schema", "regex", "ebnf", "structural_tag")


class ScriptedScheduler:
    def __init__(self, server_args: Any, port_args: Any) -> None:
        self.tokenizer = get_tokenizer(server_args.model_path)
        self.closer = self.tokenizer.encode(CLOSE) if get_serving().reasoning_parser else None
        self.running: dict[str, tuple[Req, Generation, asyncio.Task[None]]] = {}
        self.channels = SchedulerIpcChannels.create(
            port_args=port_args,
            is_rank_zero=True,
            skip_tokenizer_init=False,
            metrics_enabled=False,
            enable_scripted_runtime=False,
        )
        self.streamer = SchedulerOutputStreamer(
            send_to_detokenizer=self.channels.send_to_detokenizer,
            tree_cache=None,
            server_args=server_args,
            is_generation=True,
            spec_algorithm=SpeculativeAlgorithm.NONE,
            skip_tokenizer_init=False,
            enable_hicache_storage=lambda: False,
        )

    async def serve(self) -> None:
        socket = zmq.asyncio.Socket.from_socket(self.channels.recv_from_tokenizer)
        while True:
            self.handle(await io_struct.async_sock_recv(socket))

    def handle(self, message: Any) -> None:
        if isinstance(message, io_struct.TokenizedGenerateReqInput):
            self.start(message)
        elif isinstance(message, io_struct.BatchTokenizedGenerateReqInput):
            for request in message.batch:
                self.start(request)
        elif isinstance(message, io_struct.AbortReq):
            for rid in [rid for rid in self.running if message.matches(rid)]:
                self.emit(self.running[rid][0], [], "abort")

    def start(self, request: Any) -> None:
        params = request.sampling_params
        room = CONTEXT - len(request.input_ids)
        params.max_new_tokens = room if params.max_new_tokens is None else min(params.max_new_tokens, room)
        req = Req(
            request.rid,
            request.input_text,
            request.input_ids,
            params,
            return_logprob=request.return_logprob,
            top_logprobs_num=request.top_logprobs_num,
            stream=request.stream,
            require_reasoning=request.require_reasoning,
            eos_token_ids={self.tokenizer.eos_token_id},
            vocab_size=len(self.tokenizer),
        )
        req.tokenizer = self.tokenizer
        constraint = {name: getattr(params, name) for name in CONSTRAINT_FIELDS if getattr(params, name)}
        generation = Generation(
            request_id=req.rid,
            choice=0,  # the frontend does not say
            tokenizer=self.tokenizer,
            prompt_ids=list(request.input_ids),
            max_tokens=params.max_new_tokens,
            stop_ids=params.stop_token_ids or (),
            details={
                "sampling": {name: getattr(params, name) for name in SAMPLING_FIELDS},
                "structured_outputs": constraint or None,
                "require_reasoning": request.require_reasoning,
            },
        )
        self.running[req.rid] = req, generation, generation.start(partial(self.emit, req))

    def emit(self, req: Req, ids: list[int], end: str | None) -> None:
        req.output_ids.extend(ids)
        if req.return_logprob:
            add_made_up_logprobs(req.logprob, ids)
        if ids and self.closer and req.require_reasoning:
            req.update_reasoning_tokens(ids, self.closer)
        if end == "error":
            req.request_finish(
                FINISH_ABORT("scripted failure", HTTPStatus.INTERNAL_SERVER_ERROR, "InternalServerError")
            )
        elif end == "abort":
            req.request_finish(FINISH_ABORT())
        req.update_finish_state(len(ids))
        if req.finished():
            _, generation, task = self.running.pop(req.rid)
            generation.finish(end or "stop")  # with no end from the script, a stop string matched
            task.cancel()
        self.streamer.stream_output([req], req.return_logprob)


def add_made_up_logprobs(logprob: Any, ids: list[int]) -> None:
    ranks = range(logprob.top_logprobs_num)
    for token in ids:
        logprob.output_token_logprobs_val.append(-0.5)
        logprob.output_token_logprobs_idx.append(token)
        if ranks:
            logprob.output_top_logprobs_val.append([-0.5 - rank for rank in ranks])
            logprob.output_top_logprobs_idx.append([abs(token - rank) for rank in ranks])


def run_scheduler(server_args: Any, port_args: Any, *rest: Any) -> None:
    publish(server_args, role="scheduler", ranks=SpawnRanks(world_rank=0, dp_rank=None, gpu_id=0))
    scheduler = ScriptedScheduler(server_args, port_args)
    parent = next(arg for arg in rest if isinstance(arg, Connection))
    limits = dict.fromkeys(("max_total_num_tokens", "max_req_len", "max_req_input_len"), CONTEXT)
    parent.send({"status": "ready", **limits})
    asyncio.run(scheduler.serve())
