"""When a failed call is tried again, and after how long."""

import random
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from ape.errors import Fault
from ape.provider import Transient
from ape.record import Cause

if TYPE_CHECKING:
    from tenacity import RetryCallState

FREE_RETRIES = 20
"""How often a call may be crowded out before that begins to use up its retries."""

_JITTER = 1.25


class FailedTry(Exception):
    """A transient failure, with what the run's other calls show about it."""

    def __init__(
        self, error: Transient, *, crowded_out: bool = False, queued: bool = False
    ) -> None:
        super().__init__(str(error))
        self.error = error
        self.crowded_out = crowded_out
        """It met a rate limit while other calls of ours were in flight."""
        self.queued = queued
        """It met a rate limit, and the provider has served others since its last try."""


class Retries:
    """The retries of one call: one after each of `waits`, or after `Retry-After` if longer.

    A call that our own others crowd out uses up none. While the provider goes on serving those
    others, its rate limit is a queue, and the last wait is repeated.
    """

    def __init__(
        self, waits: Sequence[float], sleep: Callable[[float, Transient], Awaitable[None]]
    ):
        self._waits = waits
        self._sleep = sleep
        self._used = 0
        self._free = 0

    async def after[T](self, first: FailedTry, call: Callable[[], Awaitable[T]]) -> T:
        """Go on with a call whose first try has failed, or raise `Fault`."""
        import tenacity  # here, since most runs never need it

        self._failure = first
        policy = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(FailedTry),
            after=self._note_failure,
            wait=self._next_wait,
            stop=self._used_up,
            before_sleep=self._use_one,
            sleep=lambda seconds: self._sleep(seconds, self._failure.error),
            retry_error_callback=self._give_up,
        )
        async for attempt in policy:
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    raise first
                return await call()
        raise AssertionError("tenacity ends by returning or raising")

    def _note_failure(self, state: "RetryCallState") -> None:
        failure = state.outcome and state.outcome.exception()
        assert isinstance(failure, FailedTry)
        self._failure = failure

    def _next_wait(self, _: "RetryCallState") -> float:
        planned = self._waits[min(self._used, len(self._waits) - 1)] if self._waits else 0
        return max(planned, self._failure.error.wait) * random.uniform(1, _JITTER)

    def _used_up(self, _: "RetryCallState") -> bool:
        return self._used >= len(self._waits) and not (self._failure.queued and self._waits)

    def _use_one(self, _: "RetryCallState") -> None:
        if self._failure.crowded_out and self._free < FREE_RETRIES:
            self._free += 1
        else:
            self._used += 1

    def _give_up(self, state: "RetryCallState") -> NoReturn:
        retries = state.attempt_number - 1
        raise Fault(f"{self._failure} (after {retries} retries)", cause=Cause.OUTAGE)
