"""Finds out by trial what a backend does, so that a server started by hand needs no description."""

import json
import urllib.request
from dataclasses import dataclass

from case import CHAT, Case
from chat import Json
from journal import Journal
from passages import OPEN
from replies import Reply, ask
from request import request_for

VLLM_IDS: Json = {"return_token_ids": True}
DYNAMO_IDS: Json = {"nvext": {"extra_fields": ["completion_token_ids"]}}
PROMPT_IDS: list[Json] = [VLLM_IDS, {"nvext": {"extra_fields": ["prompt_token_ids"]}}]


@dataclass(frozen=True)
class Backend:
    url: str
    model: str
    opens: bool  # its prompt ends with the opener
    parses: bool  # it runs a reasoning parser
    parses_calls: bool  # it takes tools without the proxy
    takes_tools: bool  # or the proxy does for it
    takes_budgets: bool  # it keeps one, or can continue a reply that the proxy has cut
    hides: bool  # it honours include_reasoning itself
    id_fields: Json  # how to ask for the token ids of a stream; empty if there is no way
    ids_of_several_choices: bool
    shows_prompt: dict[bool, bool]  # whether a reply can have the prompt's ids, by whether it is streamed


def survey(url: str, journal: Journal, proxy_url: str) -> Backend:
    with urllib.request.urlopen(url + "/v1/models") as listing:
        model = json.load(listing)["data"][0]["id"]

    def trial(case: Case, stream: bool = False, at: str = url) -> Reply:
        return ask(at, request_for(case, CHAT, model, stream))

    def hides() -> bool:
        reply = trial(Case(hide=True))
        return not reply.error and "plus" not in reply.raw  # a word of the default thought

    def streams_ids(fields: Json, n: int) -> bool:
        return bool(trial(Case(id_fields=fields, n=n), stream=True).choices[0].ids)

    def shows_prompt(stream: bool) -> bool:
        return any(trial(Case(id_fields=fields), stream).has_prompt_ids for fields in PROMPT_IDS)

    request = request_for(Case(), CHAT, model, stream=False)
    plain = ask(url, request)
    if plain.error:
        raise RuntimeError(f"{url} fails a plain request: {plain.error}")
    parses = bool(plain.choices[0].reasoning)
    parses_calls = not trial(Case(tools=True)).error
    id_fields = next((fields for fields in (VLLM_IDS, DYNAMO_IDS) if streams_ids(fields, 1)), {})
    return Backend(
        url=url,
        model=model,
        opens=journal.generations(request.mark, 1)[0]["prompt"].endswith(OPEN + "\n"),
        parses=parses,
        parses_calls=parses_calls,
        takes_tools=parses_calls or not trial(Case(tools=True), at=proxy_url).error,
        takes_budgets=id_fields != DYNAMO_IDS,
        hides=parses and hides(),
        id_fields=id_fields,
        ids_of_several_choices=streams_ids(id_fields, 2),
        shows_prompt={stream: shows_prompt(stream) for stream in (True, False)},
    )
