"""A stand-in for the client through which vLLM's AsyncLLM reaches its engine process."""

import asyncio
import dataclasses
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, EngineCoreRequest, FinishReason
from vllm.v1.outputs import LogprobsLists

from generation import Generation, vllm_choice

SAMPLING_FIELDS = (
    "max_tokens",
    "min_tokens",
    "temperature",
    "top_p",
    "seed",
    "stop",
    "stop_token_ids",
    "include_stop_str_in_output",
    "skip_special_tokens",
    "logprobs",
    "thinking_token_budget",
)


class ScriptedCore:
    def __init__(self, vllm_config: Any, renderer: Any, **_: Any) -> None:
        self.context = vllm_config.model_config.max_model_len
        self.tokenizer = renderer.tokenizer
        self.outputs: asyncio.Queue[EngineCoreOutput] = asyncio.Queue()
        self.running: dict[str, tuple[Generation, asyncio.Task[None]]] = {}
        self.resources = SimpleNamespace(engine_dead=False, stop_requested=False)

    async def add_request_async(self, request: EngineCoreRequest) -> None:
        params, name = request.sampling_params, request.request_id
        prompt = [int(token) for token in request.prompt_token_ids]
        generation = Generation(
            request_id=name,
            choice=vllm_choice(name),
            tokenizer=self.tokenizer,
            prompt_ids=prompt,
            max_tokens=min(params.max_tokens, self.context - len(prompt)),
            stop_ids=params.stop_token_ids,
            details=self.describe(request),
        )
        task = generation.start(partial(self.emit, request))
        task.add_done_callback(lambda _: self.running.pop(name, None))
        self.running[name] = generation, task

    def describe(self, request: EngineCoreRequest) -> dict[str, Any]:
        """Returns what a real engine would have been told, for the journal."""
        params = request.sampling_params
        constraint = None
        if params.structured_outputs:
            fields = dataclasses.asdict(params.structured_outputs)
            constraint = {name: value for name, value in fields.items() if value and not name.startswith("_")}
        return {
            "sampling": {name: getattr(params, name) for name in SAMPLING_FIELDS},
            "structured_outputs": constraint,
            "reasoning_ended": request.reasoning_ended,
        }

    def emit(self, request: EngineCoreRequest, ids: list[int], end: str | None) -> None:
        params = request.sampling_params
        output = EngineCoreOutput(request.request_id, ids)
        if end:
            output.finish_reason = FinishReason[end.upper()]
        if end == "stop" and ids[-1] != params.eos_token_id:
            output.stop_reason = ids[-1]
        if ids and params.logprobs is not None:
            output.new_logprobs = made_up_logprobs(ids, params.logprobs)
        self.outputs.put_nowait(output)

    async def get_output_async(self) -> EngineCoreOutputs:
        # One at a time, yielding in between, so that steps merge only when the client lags.
        await asyncio.sleep(0)
        return EngineCoreOutputs(outputs=[await self.outputs.get()])

    async def abort_requests_async(self, request_ids: list[str]) -> None:
        for name in self.running.keys() & request_ids:
            generation, task = self.running[name]
            task.cancel()
            generation.finish("abort")

    async def get_supported_tasks_async(self) -> tuple[str, ...]:
        return ("generate",)

    async def reset_mm_cache_async(self) -> None:
        pass

    def shutdown(self, timeout: float | None = None) -> None:
        pass


def made_up_logprobs(ids: list[int], top: int) -> LogprobsLists:
    """Gives a row per token: the token itself, then the top candidates, of which it is the first."""
    ranks = np.array([0, *range(top)])
    candidates = np.abs(np.array(ids)[:, None] - ranks)
    values = np.tile(-0.5 - ranks, (len(ids), 1))
    return LogprobsLists(candidates, values, np.ones(len(ids), dtype=int))
