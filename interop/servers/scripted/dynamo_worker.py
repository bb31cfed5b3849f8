"""A stand-in for Dynamo's vLLM worker. Templates, detokenizing, stop strings and parsers stay the frontend's."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from dynamo.llm import ModelInput, ModelRuntimeConfig, ModelType, WorkerType, register_model
from dynamo.runtime import DistributedRuntime

from generation import Generation
from plain_tokenizer import PlainTokenizer
from profiles import CONTEXT, Profile

Json = dict[str, Any]


async def serve_worker(profile: Profile, model: Path) -> None:
    runtime = DistributedRuntime(asyncio.get_running_loop(), "file", "tcp", event_plane="zmq")
    config = ModelRuntimeConfig()
    config.reasoning_parser = "qwen3" if profile.reasoning_parser else None
    config.tool_call_parser = profile.call_format if profile.tool_parser else None
    endpoint = runtime.endpoint("dynamo.scripted.generate")
    worker = ScriptedWorker(PlainTokenizer(model))
    await register_model(
        ModelInput.Tokens,
        ModelType.Chat | ModelType.Completions,
        endpoint,
        str(model),
        profile.name,
        worker_type=WorkerType.Aggregated,
        runtime_config=config,
    )
    await endpoint.serve_endpoint(worker.generate)


class ScriptedWorker:
    def __init__(self, tokenizer: PlainTokenizer) -> None:
        self.tokenizer = tokenizer

    async def generate(self, request: Json, context: Any) -> AsyncIterator[Json]:
        steps: asyncio.Queue[tuple[Generation, list[int], str | None]] = asyncio.Queue()

        def emit(choice: Generation, ids: list[int], end: str | None) -> None:
            steps.put_nowait((choice, ids, end))

        choices = self.choices(request, context.id())
        tasks = [choice.start(partial(emit, choice)) for choice in choices]
        running, sent, begun = len(choices), 0, set()
        try:
            while running and not context.is_stopped():
                choice, ids, end = await steps.get()
                sent += len(ids)
                output = {"index": choice.choice, "token_ids": ids}
                if (top := request["output_options"].get("logprobs")) is not None:
                    output |= self.made_up_logprobs(ids, top)
                if end or choice.choice not in begun:
                    output["completion_usage"] = usage(len(choice.prompt_ids), sent)
                    begun.add(choice.choice)
                if end:
                    running -= 1
                    output |= self.ending(request, choice, end)
                yield output
        finally:
            for choice, task in zip(choices, tasks, strict=True):
                task.cancel()
                choice.finish("abort")

    def choices(self, request: Json, request_id: str) -> list[Generation]:
        prompt, sampling, stops = list(request["token_ids"]), request["sampling_options"], request["stop_conditions"]
        return [
            Generation(
                request_id=request_id,
                choice=index,
                tokenizer=self.tokenizer,
                prompt_ids=prompt,
                max_tokens=min(stops.get("max_tokens") or CONTEXT, CONTEXT - len(prompt)),
                stop_ids=[*(stops.get("stop_token_ids") or ()), *(stops.get("stop_token_ids_hidden") or ())],
                details={"sampling": sampling | stops, "structured_outputs": sampling.get("guided_decoding")},
            )
            for index in range(sampling.get("n") or 1)
        ]

    def ending(self, request: Json, choice: Generation, end: str) -> Json:
        fields: Json = {"finish_reason": "error: scripted failure" if end == "error" else end}
        if end == "stop" and choice.ids[-1] != self.tokenizer.eos_token_id:
            fields["stop_reason"] = choice.ids[-1]
        if "engine_data" in extra_fields(request):
            fields["engine_data"] = {
                "prompt_token_ids": choice.prompt_ids,
                "completion_token_ids": choice.ids,
                "finished": end != "error",
            }
        return fields

    def made_up_logprobs(self, ids: list[int], top: int) -> Json:
        def candidate(token: int, rank: int) -> Json:
            text = self.tokenizer.decode([token])
            logprob = -0.5 - rank
            return {"rank": rank + 1, "token_id": token, "token": text, "logprob": logprob, "bytes": [*text.encode()]}

        rows = [[candidate(abs(token - rank), rank) for rank in range(max(top, 1))] for token in ids]
        return {"log_probs": [-0.5] * len(ids), "top_logprobs": rows}


def extra_fields(request: Json) -> list[str]:
    """Returns the client's nvext.extra_fields, which the frontend passes on."""
    nvext = (request.get("extra_args") or {}).get("nvext") or {}
    return nvext.get("extra_fields") or []


def usage(prompt: int, completion: int) -> Json:
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
