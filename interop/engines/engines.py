"""For each server: how to start it, make it write a case, and learn what it generated."""

import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cases import ANSWER, CALL, THOUGHT, Case
from chat import Json, ask, sent
from processes import free_port, serving, wait_for
from truth import Generation, Vocabulary

SERVERS = Path(__file__).parent.parent / "servers"
THINKING_OFF = {"chat_template_kwargs": {"enable_thinking": False}}
SMOL = Vocabulary(opener=11, closer=12, end=2)


def user(text: str) -> Json:
    return {"role": "user", "content": text}


class Engine(ABC):
    profiles: tuple[str, ...]
    vocabulary: Vocabulary
    ready_path = "/health"

    def __init__(self, name: str, profile: str, work: Path) -> None:
        self.name, self.profile, self.port = name, profile, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.opened, self.parser = profile.startswith("opened"), "parser" in profile
        self.journal = work / f"{name}-{profile}.jsonl"

    @contextmanager
    def running(self) -> Iterator[None]:
        command = [str(SERVERS / self.name), str(self.port), *self.arguments()]
        with serving(self.url + self.ready_path, *command, THINKWIRE_INTEROP_JOURNAL=str(self.journal)):
            yield

    def arguments(self) -> list[str]:
        return []

    def counts_exactly(self, case: Case, stream: bool) -> bool:
        """Says where the server shows enough that an estimate is a fault."""
        return False

    @abstractmethod
    def can_play(self, case: Case, stream: bool) -> bool: ...

    @abstractmethod
    def request(self, case: Case) -> Json: ...

    @abstractmethod
    def generated(self, case: Case, request: Json) -> list[Generation]:
        """Returns each choice of a request that has been answered."""


class Scripted(Engine):
    """vLLM or SGLang, whose scripted engine keeps a journal."""

    profiles = "qwen3", "opened-tools", "qwen3-parser-tools", "opened-parser-tools"
    vocabulary = Vocabulary(opener=151667, closer=151668, end=151645, call=151657)

    def arguments(self) -> list[str]:
        return [self.profile]

    def counts_exactly(self, case: Case, stream: bool) -> bool:
        has_ids = self.name == "vllm" or not stream
        # A parser gives "\n<think>" and "<think>\n" the same text, so only single steps place the model's opener.
        blurs_opener = "parser" in self.profile and not self.opened and case.steps != "1"
        return has_ids or case.closed and not blurs_opener and not case.fields.keys() & {"stop", "tools"}

    def can_play(self, case: Case, stream: bool) -> bool:
        if self.name == "sglang" and stream and "return_token_ids" in case.fields:
            return False
        return "tools" in self.profile or "tools" not in case.fields

    def request(self, case: Case) -> Json:
        choices = case.fields.get("n", 1) if self.name == "vllm" else 1
        text = "<|next|>".join(case.text(self.opened, choice) for choice in range(choices))
        switch = THINKING_OFF if case.thought is None else {}
        return self.scripted(f"step={case.steps} say:{text}") | switch | case.fields

    def scripted(self, script: str) -> Json:
        # The system message finds this request's lines in the journal.
        return {"model": self.profile, "messages": [{"role": "system", "content": uuid.uuid4().hex}, user(script)]}

    def lines(self, request: Json) -> list[Json]:
        mark = request["messages"][0]["content"]
        lines = [json.loads(line) for line in self.journal.read_text().split("\n")[:-1] if mark in line]
        # SGLang fills its cache for n choices with a pass that generates nothing.
        return [line for line in lines if line["sampling"].get("max_new_tokens") != 0]

    def generated(self, case: Case, request: Json) -> list[Generation]:
        wait_for("the journal", lambda: len(self.lines(request)) == request.get("n", 1), 10)
        lines = sorted(self.lines(request), key=lambda line: line["index"])
        return [Generation(x["prompt"].rstrip().endswith("<think>"), x["token_ids"], x["text"]) for x in lines]


class LlamaCpp(Engine):
    """A grammar of token ids leaves the model no choice."""

    profiles = "opened", "opened-parser", "bare"
    vocabulary = SMOL

    def arguments(self) -> list[str]:
        template = [] if self.opened else ["--chat-template", "chatml"]
        return template + ([] if self.parser else ["--reasoning-format", "none"])

    def counts_exactly(self, case: Case, stream: bool) -> bool:
        return (
            stream
            and not case.fields.keys() & {"stop", "tools"}
            and not (self.parser and "grammar" in self.request(case))
        )

    def can_play(self, case: Case, stream: bool) -> bool:
        if "tools" in case.fields and not (case.closed and self.opened):
            return False
        return case.steps == "1"

    def request(self, case: Case) -> Json:
        if "tools" in case.fields:
            return {"model": "smol", "messages": self.examples(), "parallel_tool_calls": False} | case.fields
        switch = THINKING_OFF if case.thought is None else {}
        # The proxy leaves the server's parser on for a request with a grammar, so the default one is used if it fits.
        grammar = {} if case.text(self.opened) == Case("").text(True) else {"grammar": self.grammar(case)}
        return {"model": "smol", "messages": [user("Hi")]} | grammar | switch | case.fields

    def grammar(self, case: Case) -> str:
        text = case.text(self.opened)
        if text.isascii():
            return "root ::= " + " ".join(f"<[{token}]>" for token in self.tokenize(text))
        # A grammar that names a token holding part of a character aborts the server.
        parts = re.split("(</?think>)", text)
        return "root ::= " + " ".join(x if x.endswith("think>") else json.dumps(x, ensure_ascii=False) for x in parts)

    def examples(self) -> list[Json]:
        """Teaches the model to call the tool, since a request with tools can have no grammar."""
        messages = []
        for city in "Rome", "Oslo", "Lima":
            function = {"name": "get_weather", "arguments": json.dumps({"city": city})}
            call = {"id": "c", "type": "function", "function": function}
            turn = {"role": "assistant", "content": "", "reasoning_content": "Look.", "tool_calls": [call]}
            messages += [user(f"Weather in {city}?"), turn]
        return [*messages, user("Weather in Paris?")]

    def generated(self, case: Case, request: Json) -> list[Generation]:
        text = f"Look.\n</think>\n\n{CALL}" if "tools" in request else case.text(self.opened)
        ids = [*self.tokenize(text), SMOL.end][: request.get("max_tokens")] if text.isascii() else self.replay(request)
        text = self.look_up("/detokenize", {"tokens": ids})["content"]
        return [Generation(self.opened and case.thought is not None, ids, text)] * int(request.get("n", 1))

    def replay(self, request: Json) -> list[int]:
        """Generates the reply again, at temperature 0, on the one route that returns ids."""
        prompt = self.look_up("/apply-template", request)["prompt"]
        body = {"prompt": prompt, "grammar": request["grammar"], "return_tokens": True}
        return [*self.look_up("/completion", body)["tokens"][:-1], SMOL.end]  # the model has several end tokens

    def tokenize(self, text: str) -> list[int]:
        return list(self.look_up("/tokenize", {"content": text})["tokens"])

    def look_up(self, path: str, body: Json) -> Json:
        with sent(self.url, body, path) as connection:
            return dict(json.load(connection.getresponse()))


class Ollama(Engine):
    """At temperature 0 the model repeats its examples. Ollama has no switch for its parser."""

    profiles = ("opened-parser",)
    vocabulary = SMOL
    ready_path = "/api/version"
    # The ids are those of servers/smol/thought.gbnf.
    ids = [10345, 8055, 827, 314, 1876, 30, 198, 12, 198, 198, 504, 2988, 314, 216, 36, 30, 2]
    pieces = "Two| plus| two| is| four|.|\n|</think>|\n|\n|The| answer| is| |4|.|".split("|")  # noqa: SIM905

    def can_play(self, case: Case, stream: bool) -> bool:
        return (
            case.steps == "1" and case.thought in (THOUGHT, None) and case.answer == ANSWER and "n" not in case.fields
        )

    def request(self, case: Case) -> Json:
        switch = {"reasoning_effort": "none"} if case.thought is None else {}
        return {"model": "smol", "messages": [user("What is the sum?")], "temperature": 0} | switch | case.fields

    def generated(self, case: Case, request: Json) -> list[Generation]:
        if case.thought is None:
            # No example covers this, so the server says what the model writes. Only the ids' number is known.
            reply = ask(self.url, request | {"stream": False, "stream_options": None})
            return [Generation(False, [-1] * reply.usage["completion_tokens"], reply.choices[0].answer)]
        limit = request.get("max_tokens")
        return [Generation(True, self.ids[:limit], "".join(self.pieces[:limit]))]


ENGINES: dict[str, type[Engine]] = {"vllm": Scripted, "sglang": Scripted, "llamacpp": LlamaCpp, "ollama": Ollama}
