"""Handles the items of an iterator side by side."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Iterator

from ape.errors import Stopped

_SECONDS_BETWEEN_LOOKS = 0.05
# Attempts that begin together stay in step, which saves CPU time. But the first sends its call
# only when the last is ready, so a crowd begins a few at a time.
_CROWD = 250
_FEW = 16


async def each[T](
    items: Iterator[T], handle: Callable[[T], Awaitable[None]], at_once: int | Callable[[], int]
) -> None:
    """Handle items in order, so many at once, until they run out or `Stopped` is raised.

    If `at_once` is a function, the number follows it as it grows.
    """
    winding_down = asyncio.Event()

    async def work(first: T) -> None:
        with contextlib.suppress(Stopped):
            await handle(first)
            for item in items:
                await handle(item)
        winding_down.set()

    started = 0
    try:
        async with asyncio.TaskGroup() as group:
            while not winding_down.is_set():
                wanted = at_once() if callable(at_once) else at_once
                missing = max(0, wanted - started)
                for first in itertools.islice(items, missing):
                    group.create_task(work(first))
                    started += 1
                    if missing > _CROWD and started % _FEW == 0:
                        await asyncio.sleep(0)
                if started < wanted or not callable(at_once):
                    break
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(winding_down.wait(), _SECONDS_BETWEEN_LOOKS)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
