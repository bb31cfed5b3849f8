"""The scripted core, with the messages that vLLM 0.10.2 expects of it."""

import dataclasses
from types import SimpleNamespace
from typing import Any

from vllm.transformers_utils.tokenizer import cached_tokenizer_from_config
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, EngineCoreRequest, FinishReason
from vllm.v1.engine.exceptions import EngineDeadError
from vllm.v1.outputs import LogprobsLists

from vllm_core import SAMPLING_FIELDS, ScriptedCore, made_up_logprobs


class OldScriptedCore(ScriptedCore):
    def __init__(self, vllm_config: Any, **_: Any) -> None:
        tokenizer = cached_tokenizer_from_config(vllm_config.model_config)
        super().__init__(vllm_config, renderer=SimpleNamespace(tokenizer=tokenizer))

    def describe(self, request: EngineCoreRequest) -> dict[str, Any]:
        params = request.sampling_params
        constraint = dataclasses.asdict(params.guided_decoding) if params.guided_decoding else {}
        return {
            "sampling": {name: getattr(params, name) for name in SAMPLING_FIELDS if hasattr(params, name)},
            "structured_outputs": {name: value for name, value in constraint.items() if value} or None,
        }

    def emit(self, request: EngineCoreRequest, ids: list[int], end: str | None) -> None:
        output = EngineCoreOutput(request.request_id, ids)
        if end == "error":  # this version cannot fail one request alone
            self.resources.engine_dead = True
        elif end:
            output.finish_reason = FinishReason[end.upper()]
        if end == "stop" and ids[-1] != request.eos_token_id:
            output.stop_reason = ids[-1]
        if ids and (top := request.sampling_params.logprobs) is not None:
            output.new_logprobs = LogprobsLists(*(array.tolist() for array in made_up_logprobs(ids, top)))
        self.outputs.put_nowait(output)

    async def get_output_async(self) -> EngineCoreOutputs:
        outputs = await super().get_output_async()
        if self.resources.engine_dead:
            raise EngineDeadError()
        return outputs
