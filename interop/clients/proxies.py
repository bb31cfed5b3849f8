"""One proxy for each setting that changes what clients receive."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from backend import PAUSE, backend
from processes import proxy

BEAT = f"{PAUSE * 1000 / 6:.0f}ms"
HIDING = (
    "stages: {reasoning_split: true, token_count: true, usage_injection: true, include_reasoning: {default: false}}"
)


@dataclass(frozen=True)
class Proxies:
    backend: str
    plain: str
    folding: str
    hiding: str
    comments: str
    chunks: str


@contextmanager
def started() -> Iterator[Proxies]:
    configs = {
        "plain": "",
        "folding": "upstream: {always_stream: true}",
        "hiding": HIDING,
        "comments": f"heartbeat: {{interval: {BEAT}, style: comment}}",
        "chunks": f"heartbeat: {{interval: {BEAT}, style: chunk}}",
    }
    with backend() as url, ExitStack() as stack:
        yield Proxies(url, **{name: stack.enter_context(proxy(url, config)) for name, config in configs.items()})
