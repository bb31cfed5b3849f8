"""A backend with no reasoning parser. The user's message names the scenario."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from chat import Json
from processes import free_port

MODEL = "qwen3"
REASONING, ANSWER = "Größe 🦩 is four.", "The answer is 4."
CALL = {"name": "get_weather", "arguments": '{"city": "Paris"}'}
PROMPT_TOKENS, REASONING_TOKENS = 9, 7
PAUSE = 0.3  # seconds of silence, for heartbeats to fill

OPENER, CLOSER, END = 151667, 151668, 151645
# A step is its text and its token ids. One ends the thought and begins the answer, so the proxy must make an event.
THOUGHT = [("<think>", [OPENER]), ("\nGröße", [1, 2]), (" 🦩", [3]), (" is", [4, 12]), (" four", [5])]
THOUGHT_END = ".\n</think>\n\n", [6, CLOSER, 7]
ANSWER_STEPS = [(THOUGHT_END[0] + "The", [*THOUGHT_END[1], 8]), (" answer is", [9, 10]), (" 4.", [11])]

Step = tuple[Json, list[int]]  # a delta and its token ids


def steps(scenario: str) -> list[Step]:
    texts = [*THOUGHT, THOUGHT_END] if scenario == "tool" else THOUGHT + ANSWER_STEPS
    result: list[Step] = [({"content": text}, ids) for text, ids in texts]
    if scenario == "tool":
        head = {"index": 0, "id": "call_1", "type": "function", "function": CALL | {"arguments": ""}}
        tail = {"index": 0, "function": {"arguments": CALL["arguments"]}}
        result += [({"tool_calls": [head]}, [13]), ({"tool_calls": [tail]}, [14])]
    return [*result, ({}, [END])]


def completion_tokens(scenario: str) -> int:
    return sum(len(ids) for _, ids in steps(scenario))


class Generation:
    """Writes one reply as vLLM does."""

    def __init__(self, request: Json) -> None:
        content = request["messages"][-1]["content"]
        self.scenario = content if isinstance(content, str) else content[0]["text"]
        self.request, self.steps = request, steps(self.scenario)
        self.finish = "tool_calls" if self.scenario == "tool" else "stop"

    def envelope(self, kind: str, *choices: Json) -> Json:
        return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": MODEL, "choices": list(choices)}

    def choice(self, member: Json, ids: list[int], finish: str | None) -> Json:
        choice = {"index": 0, **member, "logprobs": None, "finish_reason": finish}
        if self.request.get("return_token_ids"):
            choice["token_ids"] = ids
        if self.request.get("logprobs") and ids:
            entry: Json = {"logprob": -1.0, "bytes": None, "top_logprobs": []}
            choice["logprobs"] = {"content": [entry | {"token": f"token_id:{i}"} for i in ids]}
        return choice

    def prompt(self) -> Json:
        return {"prompt_token_ids": [20] * PROMPT_TOKENS} if self.request.get("return_token_ids") else {}

    def usage(self) -> Json:
        if self.scenario == "no-usage":
            return {}
        completion = completion_tokens(self.scenario)
        counts = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": completion}
        return {"usage": counts | {"total_tokens": PROMPT_TOKENS + completion}}

    def whole(self) -> Json:
        message: Json = {"role": "assistant", "content": "".join(delta.get("content", "") for delta, _ in self.steps)}
        if self.scenario == "tool":
            message["tool_calls"] = [{"id": "call_1", "type": "function", "function": CALL}]
        choice = self.choice({"message": message}, [i for _, ids in self.steps for i in ids], self.finish)
        return self.envelope("chat.completion", choice) | self.prompt() | self.usage()

    def chunk(self, delta: Json, ids: list[int]) -> Json:
        finish = self.finish if END in ids else None
        return self.envelope("chat.completion.chunk", self.choice({"delta": delta}, ids, finish))

    def events(self) -> Iterator[str]:
        chunks = [self.chunk({"role": "assistant", "content": ""}, []) | self.prompt()]
        chunks += [self.chunk(delta, ids) for delta, ids in self.steps]
        if (self.request.get("stream_options") or {}).get("include_usage") and self.usage():
            chunks.append(self.envelope("chat.completion.chunk") | self.usage())
        for position, chunk in enumerate(chunks):
            if self.scenario == "slow" and position in (0, 3, len(self.steps) + 1):
                time.sleep(PAUSE)  # before the role, inside the thought, and after the finish
            if self.scenario == "cut" and position == len(self.steps) - 1:
                return
            yield json.dumps(chunk)
        yield "[DONE]"


class Handler(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, where a cut stream looks like a finished one: only the proxy can make it an error."""

    def do_GET(self) -> None:
        models = {"object": "list", "data": [{"id": MODEL, "object": "model", "owned_by": "vllm"}]}
        self.answer({"/v1/models": models, "/version": {"version": "0.35.0"}, "/health": {}}.get(self.path))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            markers = {"<think>": [OPENER], "</think>": [CLOSER]}
            self.answer({"tokens": markers.get(request.get("prompt"), [20] * PROMPT_TOKENS)})
        elif self.path == "/detokenize":
            names = {OPENER: "<think>", CLOSER: "</think>"}
            self.answer({"prompt": "".join(names.get(token, "x") for token in request["tokens"])})
        elif self.path != "/v1/chat/completions":
            self.answer(None)
        elif not request.get("stream"):
            self.answer(Generation(request).whole())
        else:
            self.begin(200, "text/event-stream")
            for data in Generation(request).events():
                self.wfile.write(f"data: {data}\n\n".encode())

    def answer(self, body: object) -> None:
        self.begin(404 if body is None else 200, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def backend() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", free_port()), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
