"""Near a cap fewer attempts run at once, so that it cuts few of them off half done."""

import asyncio

from ape._calls.budget import cap_reached
from ape._calls.stop import StopSignal
from ape.config import RunSettings
from ape.executor import Budget
from ape.record import Record, Status, no_usage


class Pacing:
    """Lets an attempt begin if those in flight and it could all finish at the mean cost so far."""

    def __init__(self, settings: RunSettings, budget: Budget, stop: StopSignal) -> None:
        self._settings = settings
        self._budget = budget
        self._stop = stop
        self._capped = settings.is_capped
        self._queue = asyncio.Lock()
        self._one_ended = asyncio.Event()
        self._in_flight = 0
        self._finished = 0
        self._of_finished = no_usage()

    async def begin(self) -> None:
        """Wait until an attempt may begin, or raise `Stopped`. Pair it with `end`."""
        if self._capped:
            async with self._queue:
                while self._in_flight and not self._stop.reason and not self._could_finish():
                    self._one_ended.clear()
                    await self._one_ended.wait()
        self._stop.check()
        self._in_flight += 1

    def end(self, record: Record | None) -> None:
        """Note an attempt's end, with its record if it has one."""
        self._in_flight -= 1
        self._one_ended.set()
        if self._capped and record and record.status != Status.ERROR and record.usage.calls:
            self._finished += 1
            self._of_finished.add(record.usage)

    def _could_finish(self) -> bool:
        if not self._finished:
            return False
        share = (self._in_flight + 1) / self._finished
        tokens = self._budget.spent.tokens + self._of_finished.tokens * share
        dollars = self._budget.spent.dollars + self._of_finished.dollars * share
        return not cap_reached(self._settings, tokens, dollars)
