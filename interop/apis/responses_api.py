"""Speaks Responses through OpenAI's SDKs for Python and Node."""

import json
import subprocess
from pathlib import Path

import openai
from openai.types.responses import Response

import events
from conversation import PNG, TOOL, TOOL_SCHEMA, Block, Call, Json, Reply, Turn


def block_of(item: Json) -> Block:
    if item["type"] == "function_call":
        name = ".".join(filter(None, [item.get("namespace"), item["name"]]))
        return Call(name, json.loads(item["arguments"])).block()
    if item["type"] == "custom_tool_call":
        return Block("call", f"{item['name']} {item['input']}")
    return Block({"reasoning": "reasoning", "message": "answer"}[item["type"]], events.item_text(item))


def reply_of(response: Json, wire: object = None) -> Reply:
    output, usage = response["output"], response["usage"]
    call_ids = [item["call_id"] for item in output if "call_id" in item]
    reason = (response.get("incomplete_details") or {}).get("reason")
    finishes = {("completed", None): "calls" if call_ids else "end", ("incomplete", "max_output_tokens"): "length"}
    assert usage["total_tokens"] == usage["input_tokens"] + usage["output_tokens"], f"the usage is {usage}"
    return Reply(
        blocks=[block_of(item) for item in output],
        finish=finishes[response["status"], reason],
        input_tokens=usage["input_tokens"],
        reasoning_tokens=usage["output_tokens_details"]["reasoning_tokens"],
        estimated=usage["output_tokens_details"].get("reasoning_tokens_estimated", False),
        content=output,
        call_ids=call_ids,
        wire=json.dumps(wire or response),
    )


def validated(response: Response) -> Json:
    """Validates a reply that the SDK has only copied into its types."""
    members = response.to_dict(warnings=False)
    Response.model_validate_json(json.dumps(members), strict=True)
    return members


class Responses:
    name = "responses"
    tools: Json = {"tools": [{"type": "function", "name": TOOL, "parameters": TOOL_SCHEMA, "strict": False}]}
    thinking_off: Json = {"reasoning": {"effort": "none"}}
    image: Json = {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}", "detail": "auto"}

    def __init__(self, url: str) -> None:
        self.client = openai.OpenAI(base_url=url + "/v1", api_key="none", max_retries=0, timeout=120)

    def request(self, model: str, history: list[Json], limit: int) -> Json:
        return {"model": model, "input": history, "max_output_tokens": limit, "temperature": 0, "store": False}

    def system(self, text: str) -> Json:
        return {"instructions": text}

    def schema(self, schema: Json) -> Json:
        return {"text": {"format": {"type": "json_schema", "name": "sum", "schema": schema, "strict": True}}}

    def stop(self, text: str) -> Json:
        return {"stop": [text]}

    def budget(self, tokens: int) -> Json:
        return {"thinking_token_budget": tokens}

    def user(self, text: str, *parts: Json) -> list[Json]:
        return [{"role": "user", "content": [*parts, {"type": "input_text", "text": text}] if parts else text}]

    def assistant(self, turn: Turn, call_ids: list[str]) -> list[Json]:
        thought = {"type": "reasoning_text", "text": turn.thought}
        items: list[Json] = [{"type": "reasoning", "id": "rs_1", "summary": [], "content": [thought]}]
        if turn.answer:
            items.append({"role": "assistant", "content": turn.answer})
        for call_id, (name, arguments) in zip(call_ids, turn.calls, strict=True):
            items.append(
                {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
            )
        return items

    def resend(self, reply: Reply) -> list[Json]:
        return reply.content

    def results(self, call_ids: list[str], results: list[str] | list[list[Json]]) -> list[Json]:
        pairs = zip(call_ids, results, strict=True)
        return [{"type": "function_call_output", "call_id": call_id, "output": result} for call_id, result in pairs]

    def whole(self, request: Json) -> Reply:
        return reply_of(validated(self.client.responses.create(extra_body=request)))

    def streams(self, request: Json) -> dict[str, Reply]:
        stream = self.events(request)
        return {
            "the events": reply_of(stream[-1]["response"], stream),
            "Python's accumulator": self.gather_in_python(request),
            "Node's accumulator": self.gather_in_node(request),
        }

    def events(self, request: Json) -> list[Json]:
        with self.client.responses.with_streaming_response.create(stream=True, extra_body=request) as response:
            stream = events.parse(response.iter_lines())
        events.check_response_events(stream)
        return stream

    def gather_in_python(self, request: Json) -> Reply:
        snapshots: dict[int, str] = {}
        final = None
        with self.client.responses.stream(model=request["model"], input=request["input"], extra_body=request) as stream:
            for event in stream:
                if event.type in ("response.output_text.delta", "response.function_call_arguments.delta"):
                    snapshots[event.output_index] = event.snapshot
                elif event.type == "response.incomplete":  # get_final_response knows only completed ones
                    final = event.response
            return gathered((final or stream.get_final_response()).to_dict(warnings=False), snapshots)

    def gather_in_node(self, request: Json) -> Reply:
        command = ["node", str(Path(__file__).with_name("accumulate.cjs")), str(self.client.base_url)]
        result = json.loads(subprocess.check_output(command, input=json.dumps(request).encode(), timeout=120))
        return gathered(result["response"], dict(result["snapshots"]))


def gathered(response: Json, snapshots: dict[int, str]) -> Reply:
    """The SDKs take the final response from the last event, so only their snapshots show what they gathered."""
    items = enumerate(response["output"])
    texts = {index: events.item_text(item) for index, item in items if item["type"] in ("message", "function_call")}
    assert snapshots == texts, f"the SDK gathered {snapshots}, and the final response has {texts}"
    return reply_of(response)
