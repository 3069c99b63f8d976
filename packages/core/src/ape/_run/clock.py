"""The time that solving or checking has used, held to its limit."""

import contextlib
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager

from ape._base.uptime import Deadline, Uptime
from ape.errors import OutOfTime
from ape.record import Cause


class Clock:
    """Counts from its making, except inside `paused`."""

    def __init__(self, cause: Cause, limit: float | None, uptime: Uptime) -> None:
        self.cause = cause
        """It is named like the limit's key in `[run]`."""
        self.limit = limit
        self._uptime = uptime
        self._used = 0.0
        self._since = uptime.now()
        self._pauses = 0
        self._counted_until = 0.0
        self._deadline: Deadline | None = None

    @property
    def used(self) -> float:
        return self._used if self._pauses else self._used + self._uptime.now() - self._since

    @property
    def expired(self) -> bool:
        return self._deadline is not None and self._deadline.expired

    def enforced(self) -> AbstractAsyncContextManager[None]:
        """End the work inside with `OutOfTime` at the limit."""
        return self._limited(self.limit) if self.limit else contextlib.nullcontext()

    def paused(self) -> AbstractContextManager[None]:
        return _Pause(self)

    def count_call(self, seconds: float) -> None:
        """Add a call that has just been answered. Calls made side by side count once."""
        now = self._uptime.now()
        self._used += min(seconds, now - self._counted_until)
        self._counted_until = now

    def set(self, seconds: float) -> None:
        """Go on from the time that an earlier try had used at this point."""
        self._used = seconds
        self._since = self._uptime.now()

    def check(self) -> None:
        """Raise `OutOfTime` if the limit is reached."""
        if self.limit and self.used >= self.limit:
            raise self.out_of_time()
        if self._deadline:
            self._deadline.look_again()

    def out_of_time(self) -> OutOfTime:
        return OutOfTime(f"[run] {self.cause}", self.limit or 0, self.cause)

    @contextlib.asynccontextmanager
    async def _limited(self, limit: float) -> AsyncIterator[None]:
        deadline = self._deadline = Deadline(lambda: limit - self.used)
        try:
            async with deadline:
                yield
        except TimeoutError:
            if not deadline.expired:
                raise
        finally:
            self._deadline = None
        if deadline.expired:  # even if the work inside swallowed its cancellation
            raise self.out_of_time()

    def _pause(self) -> None:
        self._used = self.used
        self._pauses += 1

    def _resume(self) -> None:
        self._pauses -= 1
        self._since = self._uptime.now()


class _Pause:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def __enter__(self) -> None:
        self._clock._pause()

    def __exit__(self, *_: object) -> None:
        self._clock._resume()
