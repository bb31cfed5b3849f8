"""Stops, budgets and history, judged by what the client got and what the engine did."""

from client import Client, Json, expect

LONG = "so on " * 200  # the engine is still writing this when it is stopped


def check_stop(direct: Client, proxied: Client) -> None:
    script = f"delay=20 think:Q: hm<|answer|>4 Q: {LONG}"
    expect("the answer without the stage", "4" in direct.chat(script, stop="Q:").content, False)
    for stream in (True, False):
        reply, [line] = proxied.journaled(script, stop="Q:", stream=stream)
        expect("reply", (reply.reasoning, reply.content, reply.finish), ("Q: hm", "4 ", "stop"))
        expect("the engine's end", line["end"], "abort")
        expect("prompt tokens", reply.usage["prompt_tokens"], len(line["prompt_token_ids"]))
        expect("tokens counted", reply.count is not None and reply.count < reply.usage["completion_tokens"], True)


def check_budget(proxied: Client) -> None:
    script = f"delay=20 think:{LONG}<|answer|>It is 4."
    for stream in (True, False):
        reply, [first, second] = proxied.journaled(
            script, 2, thinking_token_budget=4, max_tokens=100, temperature=0.25, stream=stream
        )
        expect("reply", (reply.content, reply.finish, len(reply.ids)), ("It is 4.", "stop", 1))
        expect("the engine's ends", (first["end"], second["end"]), ("abort", "stop"))
        expect("request ids differ", first["request_id"] != second["request_id"], True)
        turn = second["prompt"].rpartition("assistant\n")[2]
        expect("continued prompt", turn, f"<think>\n{reply.reasoning}\n</think>\n\n")

        # Under load the server merges steps, so the budget can be passed by a few tokens.
        expect("reasoning tokens near the budget", reply.count in range(4, 40), True)
        spent = (reply.count or 0) + (not first["prompt"].endswith("<think>\n"))
        expect("completion tokens", reply.usage["completion_tokens"], spent + len(second["token_ids"]))
        expect("prompt tokens", reply.usage["prompt_tokens"], len(first["prompt_token_ids"]))
        sampling = second["sampling"]
        limit = sampling.get("max_tokens") or sampling["max_new_tokens"]
        expect("settings", (limit, sampling["temperature"]), (100 - spent, 0.25))


def check_awkward_thoughts(proxied: Client) -> None:
    """Qwen3's template cuts a message at its markers, and a stop string would end the thought."""
    for thought in ("a <think> b", "Q: hm"):
        script = f"delay=20 think:{thought} {LONG}<|answer|>4 Q: more"
        reply = proxied.chat(script, thinking_token_budget=6, stop="Q:")
        expect("reply", (reply.reasoning[: len(thought)], reply.content), (thought, "4 "))


def check_own_budget(proxied: Client) -> None:
    proxied.chat("plain")  # shows the parser
    _, [line] = proxied.journaled("plain", reasoning={"max_tokens": 3})
    expect("the engine's budget", line["sampling"]["thinking_token_budget"], 3)


def check_history(proxied: Client) -> None:
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    forms: list[Json] = [
        {"content": "", "reasoning": "My plan."},
        {"content": "", "reasoning_content": "My plan."},
        {"content": "<think>My plan.</think>"},
        {"content": "<think>My plan.</think>", "reasoning_content": "My plan."},
    ]
    for form in forms:
        loop: list[Json] = [
            {"role": "assistant", "tool_calls": [call], **form},
            {"role": "tool", "tool_call_id": "c", "content": "1"},
        ]
        _, [line] = proxied.journaled("plain", later=loop)
        turn = line["prompt"].partition("assistant\n")[2].partition("<tool_call>")[0]
        expect(f"the turn made of {form}", turn, "<think>\nMy plan.\n</think>\n\n")


def check_model_answers(proxied: Client, message: str) -> None:
    """Has a real model, which never closes a block by itself, run into its budget."""
    question = "Describe the sea."
    free = proxied.chat(question, max_tokens=24, stream=True)
    expect("without a budget", (free.content, free.count), ("", 24))
    for stream in (True, False):
        reply = proxied.chat(question, thinking_token_budget=6, max_tokens=24, stream=stream)
        expect("an answer", bool(reply.content.strip()) and "think>" not in reply.content, True)
        expect("reasoning", reply.reasoning.endswith(message) and free.reasoning[:8] in reply.reasoning, True)
        expect("usage", (reply.usage["prompt_tokens"], len(reply.ids)), (free.usage["prompt_tokens"], 1))
        expect("within the limit", reply.usage["completion_tokens"] <= 24, True)
        if message:
            expect("reasoning tokens", reply.count, 6)
    least = proxied.chat(question, thinking_token_budget=0, max_tokens=24, stream=True)
    expect("a budget of 0", (bool(least.content), least.usage["prompt_tokens"]), (True, free.usage["prompt_tokens"]))


def check_model_stops(proxied: Client) -> None:
    grammar = 'root ::= "Q: hm" </think> "4 Q: more"'
    for stream in (True, False):
        reply = proxied.chat("Go.", grammar=grammar, stop="Q:", stream=stream)
        expect("reply", (reply.reasoning, reply.content, reply.finish), ("Q: hm", "4 ", "stop"))
