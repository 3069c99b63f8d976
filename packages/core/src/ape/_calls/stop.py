"""The signal that a run is to start nothing more."""

import asyncio
import contextlib
from collections.abc import Iterator

from ape.errors import Stopped


class StopSignal:
    """Shared by all attempts of a command. Calls under way are paid for, so they finish."""

    def __init__(self) -> None:
        self.reason: str | None = None
        """Why the run stopped, once it has."""
        self._stopping = asyncio.Event()

    def set(self, reason: str) -> None:
        """Start no more attempts or calls. The first reason stays."""
        self.reason = self.reason or reason or "A component raised Stopped."
        self._stopping.set()

    def check(self) -> None:
        """Raise `Stopped` if the run has stopped."""
        if self.reason:
            raise Stopped(self.reason)

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Turn a `Stopped` that is raised inside into this signal."""
        try:
            yield
        except Stopped as error:
            self.set(str(error))

    async def sleep(self, seconds: float) -> None:
        """Wait, or raise `Stopped` as soon as the run stops."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stopping.wait()
        self.check()
