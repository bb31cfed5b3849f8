"""One case: what the model writes and what the client asks for, on whichever API."""

from dataclasses import dataclass, field

from chat import Json

CHAT, RESPONSES, MESSAGES = APIS = "chat", "responses", "messages"


@dataclass
class Case:
    script: str = "plain"  # in the language of ../servers/README.md
    shape: str = "usual"  # how the script lays the reply out
    steps: tuple[int, ...] = (1,)
    own_members: bool = False  # hiding, thinking and the budget are in each API's own words, and not in vLLM's
    hide: bool = False
    thinking: bool | None = None
    max_tokens: int | None = None
    stop: str | None = None
    tools: bool = False
    unparsed_calls: bool = False  # tool_choice is none, on chat
    logprobs: bool = False
    n: int = 1
    running_usage: bool = False
    id_fields: Json = field(default_factory=dict)  # the backend's own way to ask for token ids
    schema: bool = False
    budget: int | None = None

    def apis(self) -> list[str]:
        """Returns those that can express the case."""
        if self.n > 1 or self.running_usage or self.id_fields:
            return [CHAT]
        return [CHAT, RESPONSES] if self.logprobs else list(APIS)
