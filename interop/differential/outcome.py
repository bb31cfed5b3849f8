"""What came of one request."""

from dataclasses import dataclass, field

from case import Case
from chat import Json
from faults import Fault
from oracle import Truth
from replies import Reply
from request import Request


@dataclass
class Outcome:
    case: Case
    request: Request
    reply: Reply
    generations: list[Json] = field(default_factory=list)
    truths: list[Truth] = field(default_factory=list)
    faults: dict[Fault, str] = field(default_factory=dict)
    inherited: dict[Fault, str] = field(default_factory=dict)  # the faults that the backend alone has too
    withheld: list[int] = field(default_factory=list)  # the choices whose text was rightly kept back
    direct_reply: Reply | None = None  # asked for only after a fault

    def is_exact(self) -> bool:
        return self.reply.count is not None and not self.reply.estimated
