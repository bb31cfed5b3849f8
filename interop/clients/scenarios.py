"""What the scripted backend in backend/main.go generates. The user's message names the scenario."""

from chat import Json

MODEL = "m"
REASONING, ANSWER = "Größe 🦩 is four.", "The answer is 4."
CALL: Json = {"name": "get_weather", "arguments": {"city": "Paris"}}
REASONING_TOKENS = 7

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]


def completion_tokens(scenario: str) -> int:
    return 14 if scenario == "tool" else 15
