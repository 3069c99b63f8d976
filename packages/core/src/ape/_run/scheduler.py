"""Feeds the jobs of one or more runs to their executors, a bounded number at a time."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence

from ape._benchmark.benchmark import Benchmark
from ape._calls.pacing import Pacing
from ape._plugins.factories import build
from ape._run.run import Run
from ape._run.shared import Shared
from ape._run.tool_watch import ToolWatch
from ape._stats.stopping import ErrorStreak
from ape.config import Config
from ape.errors import Stopped
from ape.executor import Job
from ape.record import Summary
from ape.sink import Sink

_TICK_SECONDS = 0.25
_TICKS_PER_SYNC = 20


class Interrupted(asyncio.CancelledError):
    """The run was cancelled, and has saved what it had."""

    def __init__(self, summaries: list[Summary]) -> None:
        super().__init__()
        self.summaries = summaries


async def execute(configs: Sequence[Config], *, fresh: bool = False) -> list[Summary]:
    """Run the conditions of a benchmark side by side, under one set of limits."""
    shared = Shared(configs)
    runs = [Run(Benchmark(config), shared, fresh=fresh) for config in configs]
    display = _display(runs[0].benchmark)
    try:
        async with contextlib.AsyncExitStack() as stack:
            for run in runs:
                await stack.enter_async_context(run)
            for run in runs:
                run.start(display)
            await _work(runs, shared)
    except asyncio.CancelledError:
        raise Interrupted([run.summary for run in runs if run.summary]) from None
    return [run.summary for run in runs if run.summary]


async def each[T](items: Iterator[T], handle: Callable[[T], Awaitable[None]], at_once: int) -> None:
    """Handle items in order, so many at once, until they run out or `Stopped` is raised."""

    async def work(first: T) -> None:
        with contextlib.suppress(Stopped):
            await handle(first)
            for item in items:
                await handle(item)

    try:
        async with asyncio.TaskGroup() as group:
            for first in itertools.islice(items, at_once):
                group.create_task(work(first))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _work(runs: Sequence[Run], shared: Shared) -> None:
    pacing = Pacing(shared.settings, shared.budget, shared.stop)
    errors = ErrorStreak()
    watches = {run: ToolWatch() for run in runs}

    async def attempt(turn: tuple[Run, Job]) -> None:
        run, job = turn
        await pacing.begin()
        record = None
        try:
            record = await run.executor.attempt(job)
            ready = watches[run].add(record, job.saved) if run.benchmark.tools else [record]
            saved = [run.save(one) for one in ready]
        finally:
            pacing.end(record)
        if reason := watches[run].reason_to_stop:
            shared.stop.set(reason)
        # Recorded answers cost nothing, and a hole among them is no outage.
        for one in saved if run.benchmark.recorded_runs is None else ():
            if reason := errors.add(
                one, job.saved if (one.id, one.run) == (job.id, job.run) else None
            ):
                shared.stop.set(reason)

    # Taking one job of each run in turn makes a cap or an outage hit all of them alike.
    rounds = itertools.zip_longest(*(zip(itertools.repeat(run), run.jobs()) for run in runs))
    turns = (turn for round in rounds for turn in round if turn)
    ticker = asyncio.create_task(_tick(runs))
    try:
        await each(turns, attempt, max(run.executor.capacity for run in runs))
        with shared.stop.catching():
            shared.stop.check()
            for run, watch in watches.items():
                for record in watch.rest():
                    run.save(record)
    except asyncio.CancelledError:
        shared.stop.set("Interrupted.")
        raise
    finally:
        ticker.cancel()


async def _tick(runs: Sequence[Run]) -> None:
    for count in itertools.count(1):
        await asyncio.sleep(_TICK_SECONDS)
        for run in runs:
            run.tick()
            if count % _TICKS_PER_SYNC == 0:
                await asyncio.to_thread(run.sync)


def _display(benchmark: Benchmark) -> list[Sink]:
    config = benchmark.config
    if not config.cli.enabled:
        return []
    sink = benchmark.folder.find("sink", config.cli.display, "[cli] display")
    with benchmark.folder.reporting("[cli] display"):
        return [build(sink, {}, "[cli] display", config=config)]
