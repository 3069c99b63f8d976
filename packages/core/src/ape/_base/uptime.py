"""Time that passes only while the event loop can run, so that no limit counts a suspension."""

import asyncio
import time
from collections.abc import Callable
from types import TracebackType

_BEAT_SECONDS = 0.05
_LONGEST_GAP = 0.25


class Uptime:
    """A beat on the loop shows it to be running. A gap between two beats is left out."""

    def __init__(self) -> None:
        self._seen = time.monotonic()
        self._lost = 0.0
        self._beat: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Beat until `stop`."""
        self.now()
        self._beat = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self.start)

    def stop(self) -> None:
        if self._beat:
            self._beat.cancel()

    def now(self) -> float:
        """Seconds since some fixed moment."""
        now = time.monotonic()
        if now - self._seen > _LONGEST_GAP:
            self._lost += now - self._seen - _BEAT_SECONDS
        self._seen = now
        return now - self._lost


class Deadline:
    """Like `asyncio.timeout`, but asks `left` again before it ends the work inside."""

    def __init__(self, left: Callable[[], float]) -> None:
        self._left = left
        self._timeout = asyncio.timeout(None)

    @property
    def expired(self) -> bool:
        return self._timeout.expired()

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._timer = asyncio.get_running_loop().call_later(self._left(), self._look)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(kind, error, trace)

    def look_again(self) -> None:
        """Call when less time is left than was thought."""
        if not self.expired:
            self._timer.cancel()
            self._look()

    def _look(self) -> None:
        loop = asyncio.get_running_loop()
        if (left := self._left()) > 0:
            self._timer = loop.call_later(max(left, _BEAT_SECONDS / 5), self._look)
        else:
            self._timeout.reschedule(loop.time())
