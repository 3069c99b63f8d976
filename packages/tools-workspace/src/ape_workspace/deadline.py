"""A time limit for async code that waits for a process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ape_workspace.stopwatch import TICK_SECONDS, Stopwatch, family


@asynccontextmanager
async def deadline(seconds: float, pid: int | None = None) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but by a `Stopwatch` on a process and its descendants."""
    loop = asyncio.get_running_loop()
    stopwatch = None
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal stopwatch, timer
        # Most waits are over before the first look, and so cost no reading of /proc.
        stopwatch = stopwatch or Stopwatch(lambda: family(pid) if pid else [], running=True)
        if TICK_SECONDS + stopwatch.read() < seconds:
            timer = loop.call_later(TICK_SECONDS, look)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(TICK_SECONDS, look)
        try:
            yield
        finally:
            timer.cancel()
