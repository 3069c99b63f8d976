"""Keeps busy attempts in step, which saves processor time."""

import types
from collections.abc import Generator


@types.coroutine
def in_step() -> Generator[None]:
    """Let the other attempts that are ready come this far too, before any goes on.

    A short stretch of code that runs for many attempts in a row stays in the processor's caches.
    This does what `asyncio.sleep(0)` does, at less cost.
    """
    yield
