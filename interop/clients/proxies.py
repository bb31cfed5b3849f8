"""One proxy for each setting that changes what clients receive."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from processes import free_port, proxy, serving

PAUSE = 0.3  # seconds of silence in a slow reply, for heartbeats to fill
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
def started(backend: Path) -> Iterator[Proxies]:
    configs = {
        "plain": "",
        "folding": "upstream: {always_stream: true}",
        "hiding": HIDING,
        "comments": f"heartbeat: {{interval: {BEAT}, style: comment}}",
        "chunks": f"heartbeat: {{interval: {BEAT}, style: chunk}}",
    }
    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}"
    with serving(f"{url}/health", backend, f"-listen={address}", f"-pause={PAUSE}s"), ExitStack() as stack:
        yield Proxies(url, **{name: stack.enter_context(proxy(url, config)) for name, config in configs.items()})
