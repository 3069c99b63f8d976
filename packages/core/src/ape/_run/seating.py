"""What an attempt waits for before it is solved, and before its tools run."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from ape._benchmark.benchmark import Benchmark
from ape._calls.gate import Gate, Share
from ape._run.attempt import LiveAttempt
from ape._run.chain import Handler
from ape._run.shared import Shared
from ape._run.workers import AutoWorkers

type Opener = Callable[[LiveAttempt], Awaitable[None]]


class Seating:
    """A seat is all that an attempt needs."""

    def __init__(self, seats: Gate | Share) -> None:
        self._seats = seats

    @property
    def count(self) -> int:
        """How many attempts may be solved at once, for now."""
        return int(self._seats.limit)

    def take(self, attempt: LiveAttempt) -> Awaitable[None]:
        return self._seats.enter()

    def leave(self, attempt: LiveAttempt) -> None:
        self._seats.leave()

    def open_tools(self, attempt: LiveAttempt, open: Opener) -> Awaitable[None]:
        return open(attempt)

    def in_turn(self, call_tool: Handler) -> Handler:
        """The same handler, made to wait until a tool may run."""
        return call_tool


class ToolSeating(Seating):
    """There are many seats, so tools take turns, and only so many attempts may hold anything.

    Any tool may start a process, so an attempt counts as a holder until its tools are open.
    """

    def __init__(self, seats: Gate | Share, holders: Gate | Share, tool_calls: Gate) -> None:
        super().__init__(seats)
        self._holders = holders
        self._tool_calls = tool_calls
        self._holding: set[LiveAttempt] = set()
        self._in_a_tool: set[LiveAttempt] = set()

    async def take(self, attempt: LiveAttempt) -> None:
        await self._seats.enter()
        try:
            await self._holders.enter()
        except BaseException:
            self._seats.leave()
            raise
        self._holding.add(attempt)

    def leave(self, attempt: LiveAttempt) -> None:
        self._let_go(attempt)
        self._seats.leave()

    async def open_tools(self, attempt: LiveAttempt, open: Opener) -> None:
        await self._run_in_turn(open, attempt)
        if not (attempt.solving_clean_ups or attempt.workspace or attempt.keeps_seat):
            self._let_go(attempt)

    def in_turn(self, call_tool: Handler) -> Handler:
        return partial(self._run_in_turn, call_tool)

    async def _run_in_turn(self, run: Handler, attempt: LiveAttempt, *args: Any) -> Any:
        if attempt in self._in_a_tool:  # a tool that uses another must not wait for itself
            return await run(attempt, *args)
        with attempt.clock.paused():
            await self._tool_calls.enter()
        self._in_a_tool.add(attempt)
        try:
            return await run(attempt, *args)
        finally:
            self._in_a_tool.discard(attempt)
            self._tool_calls.leave()

    def _let_go(self, attempt: LiveAttempt) -> None:
        if attempt in self._holding:
            self._holding.remove(attempt)
            self._holders.leave()


def seating_for(shared: Shared, benchmark: Benchmark, *, only_waits: bool) -> Seating:
    """`only_waits` is for a solver that does nothing but wait for its model and its tools."""
    machine = shared.workers.machine
    seats = shared.workers.solvers.share(shared.queue)
    if not isinstance(shared.workers, AutoWorkers):
        return Seating(seats)
    if not only_waits:
        return Seating(machine.own_solvers.share(shared.queue))
    if benchmark.tools:
        return ToolSeating(seats, machine.holders.share(shared.queue), machine.tool_calls)
    return Seating(seats)
