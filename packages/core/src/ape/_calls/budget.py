"""The caps and the rate of requests, which hold for all calls of a command."""

import asyncio
import time

from ape._calls.stop import StopSignal
from ape.config import RunSettings
from ape.record import Usage, no_usage

_TIMER_LATENESS = 0.002


class RunBudget:
    """The `Budget` that `[run]` sets. Reaching a cap stops the run."""

    def __init__(self, settings: RunSettings, stop: StopSignal) -> None:
        self.spent = no_usage()
        self._settings = settings
        self._rate = settings.requests_per_minute
        self._is_capped = settings.is_capped
        self._stop = stop
        self._next_call = 0.0
        self._queue = asyncio.Lock()

    async def admit(self) -> None:
        if self._rate:
            async with self._queue:
                await self._take_turn(60 / self._rate)
        self._stop.check()

    def spend(self, usage: Usage) -> None:
        self.spent.add(usage)
        if not self._is_capped:
            return
        if cap := cap_reached(self._settings, self.spent.tokens, self.spent.dollars):
            self._stop.set(f"The cap [run] {cap}. Raise it to go on.")

    async def _take_turn(self, interval: float) -> None:
        allowance = 0.0
        if (early := self._next_call - time.monotonic()) > 0:
            await self._stop.sleep(early)
            allowance = _TIMER_LATENESS  # or each timer's lateness would add up
        self._next_call = max(self._next_call, time.monotonic() - allowance) + interval


def cap_reached(settings: RunSettings, tokens: float, dollars: float) -> str | None:
    """The cap that so much spending reaches, in words."""
    if settings.max_tokens and tokens >= settings.max_tokens:
        return f"max_tokens = {settings.max_tokens} is reached ({tokens} used)"
    if settings.max_cost and dollars >= settings.max_cost:
        return f"max_cost = {settings.max_cost:g} is reached (${dollars:.4f} spent)"
    return None
