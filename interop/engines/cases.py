"""What the model is made to write, and what the client asks for."""

from dataclasses import dataclass, field

from chat import Json

THOUGHT, ANSWER = "Two plus two is four.", "The answer is 4."
WIDE_THOUGHT, WIDE_ANSWER = "Größe 思考 🦩 done 🦩", "🦩 答案 is 4."
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris"}}\n</tool_call>'
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = {"tools": [{"type": "function", "function": {"name": "get_weather", "description": "w", "parameters": CITY}}]}


@dataclass(frozen=True)
class Case:
    name: str
    fields: Json = field(default_factory=dict)
    thought: str | None = THOUGHT  # None: thinking is off
    answer: str = ANSWER
    closed: bool = True
    steps: str = "1"  # tokens in each engine step

    def text(self, opened: bool, choice: int = 0) -> str:
        """Returns what follows the prompt. Later choices think for longer."""
        if self.thought is None:
            return self.answer
        block = self.thought + " Yes." * choice + ("\n</think>\n\n" if self.closed else "\n")
        return ("" if opened else "<think>\n") + block + self.answer

    @property
    def hidden(self) -> bool:
        return self.fields.get("include_reasoning") is False


CASES = [
    Case("plain"),
    Case("thinking off", thought=None),
    Case("truncated", {"max_tokens": 5}),
    Case("truncated in the answer", {"max_tokens": 13}),
    Case("3 tokens a step", steps="3"),
    Case("uneven steps", steps="1,5,2"),
    Case("one step", steps="100"),
    Case("wide characters", thought=WIDE_THOUGHT, answer=WIDE_ANSWER),
    Case("wide characters, 3 a step", thought=WIDE_THOUGHT, answer=WIDE_ANSWER, steps="3"),
    Case("closer in the answer", answer="End it with\n</think>\nand go on."),
    Case("stop never met", {"stop": ["Observation:"]}),
    Case("stop in the answer", {"stop": [" is 4"]}),
    Case("stop in the answer, 3 a step", {"stop": [" is 4"]}, steps="3"),
    Case("stop in the reasoning", {"stop": [" is four"]}),
    Case("n=2", {"n": 2}),
    Case("logprobs", {"logprobs": True, "top_logprobs": 1}),
    Case("logprobs, 3 a step", {"logprobs": True}, steps="3"),
    Case("tool call", TOOLS, answer=CALL),
    Case("tool call, 3 a step", TOOLS, answer=CALL, steps="3"),
    Case("tool call, block unclosed", TOOLS, answer=CALL, closed=False),
    Case("hidden", {"include_reasoning": False}),
    Case("hidden, logprobs", {"include_reasoning": False, "logprobs": True}),
    Case("hidden, logprobs, 3 a step", {"include_reasoning": False, "logprobs": True}, steps="3"),
    Case("hidden, ids", {"include_reasoning": False, "return_token_ids": True}, steps="3"),
]
