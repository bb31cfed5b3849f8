"""A client of one API, the proxy that it talks to, and what is known of the server behind that."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from conversation import Json, Reply, Turn
from messages_api import Messages
from responses_api import Responses

RESULTS = ["sunny", "raining"]  # of a turn's first and second call
EXAMPLES = 3  # with fewer, SmolLM2 strays from them


@dataclass(frozen=True)
class Server:
    name: str
    program: str  # vllm, vllm-0.10, sglang, llamacpp or ollama
    model: str
    parser: bool  # it splits the reasoning off itself
    journal: Path | None  # of a scripted engine; a real model has none
    context: int  # in tokens
    thought_tokens: int  # of five words, a full stop and a line break
    own_faults: dict[str, str] = field(default_factory=dict)  # checks that it fails without the proxy, and why


Api = TypeVar("Api", Responses, Messages)


@dataclass(frozen=True)
class Session(Generic[Api]):
    server: Server
    api: Api
    steered: bool  # the proxy runs the stages for stops, schemas, budgets and history

    def cue(self, *turns: Turn, options: str = "") -> list[Json]:
        """Returns a conversation that makes the model write those turns: a script, or examples to copy."""
        if self.server.journal:
            return self.api.user(script(turns, options))
        question = self.api.user("What is the weather in Paris and Rome?" if turns[0].calls else "What is the sum?")
        if self.server.program == "ollama":  # its model has examples built in
            return question
        history = []
        for example in range(EXAMPLES):
            history += question
            for turn in turns:
                call_ids = [f"call_{example}_{index}" for index in range(len(turn.calls))]
                history += self.api.assistant(turn, call_ids)
                if call_ids:
                    history += self.api.results(call_ids, RESULTS)
        return history + question

    def request(self, history: list[Json], limit: int = 200) -> Json:
        return self.api.request(self.server.model, history, limit)

    def replies(self, request: Json) -> dict[str, Reply]:
        """Asks once in each way that the SDKs offer."""
        return {"the whole reply": self.api.whole(request)} | self.api.streams(request)

    def agreed_replies(self, request: Json) -> list[Reply]:
        replies = self.replies(request)
        whole = replies["the whole reply"]
        for way, reply in replies.items():
            agrees = reply == whole or differ_by_estimate(reply, whole)
            assert agrees, f"{way} gave {reply}, and the whole reply is {whole}"
        return list(replies.values())

    def last_generation(self) -> Json:
        assert self.server.journal
        return json.loads(self.server.journal.read_text().splitlines()[-1])


def differ_by_estimate(a: Reply, b: Reply) -> bool:
    """Where only one count is an estimate, a server's parser has blurred the thought's end, and the padding with it."""
    texts = [[(kind, text.strip()) for kind, text in reply.blocks] for reply in (a, b)]
    same = texts[0] == texts[1] and (a.finish, a.input_tokens) == (b.finish, b.input_tokens)
    return same and a.estimated != b.estimated


def script(turns: tuple[Turn, ...], options: str = "") -> str:
    """Writes turns in the syntax of ../servers/README.md."""
    text = ""
    for turn in turns:
        answer = "\n".join(filter(None, [turn.answer, *(call.markup() for call in turn.calls)]))
        text += f"<|turn|>{options}" + (f"think:{turn.thought}<|answer|>{answer}" if turn.thought else f"say:{answer}")
    return text + "<|done|>"
