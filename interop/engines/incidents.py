"""Checks that are not about one good reply. Each yields its faults."""

import subprocess
import time
from collections.abc import Iterator

from cases import CASES
from chat import ask, sent, streamed
from engines import Engine, Scripted
from judge import play
from processes import binary, proxy, wait_for


def refusal(engine: Engine, url: str, stream: bool) -> Iterator[str]:
    request = engine.request(CASES[0]) | {"messages": [{"role": "user", "content": 7}], "stream": stream}
    own, reply = ask(engine.url, request), ask(url, request)
    if not reply.failed or reply.status != own.status:
        yield f"a bad request gets {reply.status} for {own.status}: {reply.raw}"


def engine_error(engine: Scripted, url: str, stream: bool) -> Iterator[str]:
    reply = ask(url, engine.scripted("fail=4 plain") | {"stream": stream})
    if not reply.failed or any(choice.finish for choice in reply.choices) or (reply.status == 200) != stream:
        yield f"an engine error arrives as {reply.status}: {reply.raw}"
    elif stream and "Two plus" not in reply.choices[0].reasoning:
        yield f"the text before an engine error is lost: {reply.raw}"


def leaving(engine: Scripted, url: str, stream: bool) -> Iterator[str]:
    request = engine.scripted("delay=20 long")  # ten minutes, if nothing stops it
    with sent(url, streamed(request) if stream else request):
        time.sleep(1)
    try:
        # SGLang looks for a whole reply's client only every few seconds.
        wait_for("the abort", lambda: engine.lines(request), 15)
    except TimeoutError:
        yield "the engine runs on after the client has left"
        return
    if (end := engine.lines(request)[0]["end"]) != "abort":
        yield f"a reply whose client left ends with {end}"


def probe(engine: Engine) -> Iterator[str]:
    """The printed config must load, and what it promises of a plain reply must hold."""
    config = subprocess.check_output([binary(), "probe", "--upstream", engine.url], text=True)
    findings = {
        key.strip("# "): value.strip() for key, _, value in (x.partition(":") for x in config.splitlines()[::-1])
    }
    print(f"  probe: streamed counts {findings['streamed counts']}; whole counts {findings['whole counts']}")
    if findings["dialect"].split()[0] != engine.name:
        yield f"probe finds the dialect {findings['dialect']}"
    if findings["start state"].startswith("inside") != engine.opened:
        yield f"probe finds the start state {findings['start state']}"
    with proxy(engine.url, config) as url:
        for stream, key in (True, "streamed counts"), (False, "whole counts"):
            outcome = play(engine, url, CASES[0], stream)
            exact = not outcome.reply.estimated and outcome.reply.count == outcome.count
            if findings[key].startswith("exact") and not exact:
                yield f"probe promises {key} {findings[key]}, and the usage is {outcome.reply.usage}"
