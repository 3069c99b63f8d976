"""Feeds the jobs of one or more runs to their executors, a bounded number at a time."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Hashable, Sequence

from ape._calls.pacing import Pacing
from ape._config.suite import Suite
from ape._run.early_stop import EarlyStop
from ape._run.events import display_of
from ape._run.fan_out import each
from ape._run.opening import open_runs
from ape._run.run import Run, Turn
from ape._run.shared import Shared
from ape._run.tool_watch import ToolWatch
from ape._run.turns import Turns
from ape._stats.error_streak import ErrorStreak
from ape.config import Config
from ape.errors import Stopped
from ape.executor import Job
from ape.record import Record, Summary

_TICK_SECONDS = 0.25
_TICKS_PER_SYNC = 20


class Interrupted(asyncio.CancelledError):
    """The run was cancelled, and has saved what it had."""

    def __init__(self, summaries: list[Summary]) -> None:
        super().__init__()
        self.summaries = summaries


async def execute(
    suite: Suite | Sequence[Config],
    *,
    fresh: bool = False,
    on_loaded: Callable[[int], None] | None = None,
) -> list[Summary]:
    """Run a suite, or the conditions of a benchmark, side by side under one set of limits.

    `on_loaded` is called before the first attempt, with how many a run will have under way.
    """
    suite = suite if isinstance(suite, Suite) else Suite(suite)
    if not suite.configs:
        suite.raise_problems()
    shared = Shared(suite.configs)
    runs: list[Run] = []
    try:
        async with contextlib.AsyncExitStack() as stack:
            runs, early = await open_runs(suite, shared, stack, fresh=fresh)
            display = display_of(runs[0].benchmark)
            for run in runs:
                run.start(display)
            for one in early:
                stack.enter_context(one.deciding())
            if on_loaded:
                on_loaded(max(run.executor.capacity for run in runs))
            await Scheduler(runs, shared, early).work()
    except asyncio.CancelledError:
        raise Interrupted([run.summary for run in runs if run.summary]) from None
    return [run.summary for run in runs if run.summary]


class Scheduler:
    """Makes the attempts that started runs still lack, and stops those that are broken.

    Each model is fed by itself, and so is each benchmark that stops early.
    """

    def __init__(self, runs: Sequence[Run], shared: Shared, early: Sequence[EarlyStop]) -> None:
        self._runs = runs
        self._early = {run: one for one in early for run in one.runs}
        self._stop = shared.stop
        self._machine = shared.workers.machine
        self._pacing = Pacing(shared.settings, shared.budget)
        self._errors = {run.shared: ErrorStreak() for run in runs}
        self._watches = {run: ToolWatch() for run in runs}

    async def work(self) -> None:
        ticker = asyncio.create_task(_tick(self._runs))
        feeds: dict[Hashable, list[Run]] = {}
        for run in self._runs:
            feeds.setdefault(self._early.get(run, run.shared.queue), []).append(run)
        try:
            await each(iter(feeds.values()), self._feed, len(feeds))
            self._save_what_is_held()
        except asyncio.CancelledError:
            self._stop.set("Interrupted.")
            raise
        finally:
            ticker.cancel()

    async def _feed(self, runs: Sequence[Run]) -> None:
        def capacity() -> int:
            return max(run.executor.capacity for run in runs)

        with self._machine.expecting({run.shared.queue for run in runs}):
            if early := self._early.get(runs[0]):
                await early.deal(self._attempt, capacity)
            else:
                await self._take_turns(runs, capacity)

    async def _take_turns(self, runs: Sequence[Run], capacity: Callable[[], int]) -> None:
        turns = Turns(runs)

        async def attempt(turn: Turn) -> None:
            try:
                await self._attempt(turn)
            except Stopped as error:  # the model's other benchmarks go on
                turn[0].shared.stop.set(str(error))
            turns.ended(turn[0])

        await each(iter(turns), attempt, capacity)

    async def _attempt(self, turn: Turn) -> None:
        run, job = turn
        await self._pacing.begin(run.shared, run.shared.stop)
        record = None
        try:
            record = await run.executor.attempt(job)
            self._save(run, job, record)
        finally:
            self._pacing.end(run.shared, record)

    def _save(self, run: Run, job: Job, record: Record) -> None:
        if not run.benchmark.tools:
            return self._count_errors(run, self._keep(run, record), job.saved)
        watch = self._watches[run]
        saved = [self._keep(run, one) for one in watch.add(record, job.saved)]
        if watch.reason_to_stop:
            run.shared.stop.set(watch.reason_to_stop)
        for one in saved:
            is_of_job = (one.id, one.run) == (job.id, job.run)
            self._count_errors(run, one, job.saved if is_of_job else None)

    def _keep(self, run: Run, record: Record) -> Record:
        saved = run.save(record)
        if early := self._early.get(run):
            early.add(run, saved)
        return saved

    def _count_errors(self, run: Run, record: Record, earlier: Record | None) -> None:
        if run.benchmark.recorded_runs is not None:
            return  # they cost nothing, and a hole among them is no outage
        if reason := self._errors[run.shared].add(record, earlier):
            run.shared.stop.set(reason)

    def _save_what_is_held(self) -> None:
        for run, watch in self._watches.items():
            with run.shared.stop.catching():
                run.shared.stop.check()
                for record in watch.rest():
                    self._keep(run, record)


async def _tick(runs: Sequence[Run]) -> None:
    for count in itertools.count(1):
        await asyncio.sleep(_TICK_SECONDS)
        for run in runs:
            run.tick()
            if count % _TICKS_PER_SYNC == 0:
                await asyncio.to_thread(run.sync)
