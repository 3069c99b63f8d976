"""Handles the items of an iterator side by side."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Iterator

from ape.errors import Stopped

_SECONDS_BETWEEN_LOOKS = 0.05
_BEGUN_TOGETHER = 16
"""Were a thousand begun together, the first would send its call only when the last is ready."""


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
                for first in itertools.islice(items, max(0, wanted - started)):
                    group.create_task(work(first))
                    started += 1
                    if started % _BEGUN_TOGETHER == 0:
                        await asyncio.sleep(0)
                if started < wanted or not callable(at_once):
                    break
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(winding_down.wait(), _SECONDS_BETWEEN_LOOKS)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
