"""The time that solving or checking has used, held to its limit."""

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager

from ape._base.uptime import Deadline, Uptime
from ape.errors import OutOfTime
from ape.record import Cause

_NO_LIMIT = contextlib.nullcontext()


class Clock:
    """Counts from its making, except inside `paused`."""

    def __init__(self, cause: Cause, limit: float | None, uptime: Uptime) -> None:
        self.cause = cause
        """It is named like the limit's key in `[run]`."""
        self.limit = limit
        self._uptime = uptime
        self._watch = _Stopwatch(uptime)
        self._counted_until = 0.0
        self._deadline: Deadline | None = None

    @property
    def used(self) -> float:
        watch = self._watch
        return watch.counted if watch.pauses else watch.counted + self._uptime.now() - watch.since

    @property
    def expired(self) -> bool:
        return self._deadline is not None and self._deadline.expired

    def enforced(self) -> AbstractContextManager[None]:
        """End the work inside with `OutOfTime` at the limit."""
        return self._limited(self.limit) if self.limit else _NO_LIMIT

    def paused(self) -> AbstractContextManager[None]:
        return self._watch

    def count_call(self, seconds: float) -> None:
        """Add a call that has just been answered. Calls made side by side count once."""
        now = self._uptime.now()
        self._watch.counted += min(seconds, now - self._counted_until)
        self._counted_until = now

    def set(self, seconds: float) -> None:
        """Go on from the time that an earlier try had used at this point."""
        self._watch.counted = seconds
        self._watch.since = self._uptime.now()

    def check(self) -> None:
        """Raise `OutOfTime` if the limit is reached."""
        if self.limit and self.used >= self.limit:
            raise self.out_of_time()

    def out_of_time(self) -> OutOfTime:
        return OutOfTime(f"[run] {self.cause}", self.limit or 0, self.cause)

    @contextlib.contextmanager
    def _limited(self, limit: float) -> Iterator[None]:
        deadline = self._deadline = Deadline(self._uptime, lambda: limit - self.used)
        try:
            with deadline:
                yield
        except TimeoutError:
            if not deadline.expired:
                raise
        finally:
            self._deadline = None
        if deadline.expired:  # even if the work inside swallowed its cancellation
            raise self.out_of_time()


class _Stopwatch:
    """What `Clock.paused` gives: it stands still while it is entered."""

    def __init__(self, uptime: Uptime) -> None:
        self._uptime = uptime
        self.counted = 0.0
        self.since = uptime.now()
        self.pauses = 0

    def __enter__(self) -> None:
        if not self.pauses:
            self.counted += self._uptime.now() - self.since
        self.pauses += 1

    def __exit__(self, *_: object) -> None:
        self.pauses -= 1
        self.since = self._uptime.now()
