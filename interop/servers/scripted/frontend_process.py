"""Ties the life of a frontend, which is a program of its own, to that of its scripted engine."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any


async def run_together(frontend_command: list[str | Path], engine: Coroutine[Any, Any, None]) -> None:
    """Runs both until a signal comes. If either ends by itself, stops the other and raises."""
    signalled = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    frontend = await asyncio.create_subprocess_exec(*frontend_command)
    tasks = [asyncio.create_task(job) for job in (engine, frontend.wait(), signalled.wait())]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not signalled.is_set():
            raise RuntimeError(f"the frontend or its engine ended with {ended.pop().result()}")
    finally:
        # A graceful stop would wait for open requests, and the frontend has nothing to save.
        with suppress(ProcessLookupError):
            frontend.kill()
        await frontend.wait()
