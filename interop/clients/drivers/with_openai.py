"""openai for Python, with its stream accumulator."""

import openai
from driver import Json, drive, request_of, result_of


def ask(job: Json) -> Json:
    completions = openai.OpenAI(base_url=job["url"], api_key="unused", max_retries=0).chat.completions
    if not job["stream"]:
        return result_of(completions.create(**request_of(job)))
    with completions.stream(**request_of(job)) as stream:
        return result_of(stream.get_final_completion())


drive(ask, openai.APIError)
