"""LiteLLM's SDK, with its provider for vLLM."""

import litellm
import openai
from driver import Json, drive, request_of, result_of

litellm.telemetry = False
litellm.suppress_debug_info = True


def ask(job: Json) -> Json:
    request = request_of(job) | {"model": f"hosted_vllm/{job['model']}", "stream": job["stream"]}
    reply = litellm.completion(**request, api_base=job["url"], api_key="unused", num_retries=0, max_retries=0)
    return result_of(litellm.stream_chunk_builder(list(reply)) if job["stream"] else reply)


drive(ask, openai.APIError)
