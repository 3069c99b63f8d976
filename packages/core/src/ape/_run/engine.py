"""The executor that makes attempts in this process."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self

from msgspec.structs import replace

from ape._base import environment
from ape._benchmark.benchmark import Benchmark
from ape._run.attempt import LiveAttempt, Services
from ape._run.chain import Layer, chain
from ape._run.context import Context
from ape._run.grading import Grading
from ape._run.lookahead import announced
from ape._run.pipeline import Pipeline
from ape._run.seating import seating_for
from ape._run.shared import Shared
from ape._run.tool_calls import call_tool
from ape.attempt import Attempt, RunContext
from ape.config import ModelSettings
from ape.executor import Executor, Job, JournalEntry, Recorder
from ape.model import Model, Reply
from ape.record import Cause, Record
from ape.solver import Prepared, Solver


class Engine(Executor):
    """Makes attempts in this process. The keywords stand in for the parts that the config names."""

    def __init__(
        self,
        benchmark: Benchmark,
        shared: Shared,
        recorder: Recorder | None,
        *,
        solver: Solver | None = None,
        middleware: Iterable[Any] | None = None,
        make_model: Callable[[ModelSettings], Model] | None = None,
    ) -> None:
        config = benchmark.config
        self.active: set[LiveAttempt] = set()
        self._benchmark = benchmark
        self._closing = AsyncExitStack()
        self._grading = Grading(benchmark, shared)
        with environment.only(config.dotenv):
            layers = [Layer(s.name, s.make()) for s in benchmark.middleware(middleware)]
            self._solver = solver or benchmark.solver.make()
        only_waits = getattr(self._solver, "only_waits", False)
        self._seating = seating_for(shared, benchmark, only_waits=only_waits)
        make_model = make_model or benchmark.make_model
        reads_workspace = "workspace" in benchmark.grader.adapter.reads
        self._services = Services(
            Context(config, shared, make_model, recorder, reads_workspace=reads_workspace),
            shared,
            recorder,
            model_call=chain(layers, "model_call", _call_model),
            tool_call=chain(layers, "tool_call", self._seating.in_turn(call_tool)),
        )
        self._pipeline = Pipeline(
            benchmark,
            shared,
            self._solver,
            seating=self._seating,
            grading=self._grading,
            parse=chain(layers, "parse", self._grading.grade),
        )

    @property
    def capacity(self) -> int:  # type: ignore[override]
        """Twice the solvers, so that answers which wait for a checker hold none of them up."""
        return 2 * self._seating.count + self._benchmark.config.run.checker_workers

    @property
    def context(self) -> RunContext:
        """What its attempts have as `attempt.engine`."""
        return self._services.context

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.enter_context(environment.lending(self._benchmark.config.dotenv))
            await stack.enter_async_context(self._services.shared.in_use())
            stack.push_async_callback(self._services.context.aclose)
            await self._grading.prepare(self.context)
            self._closing = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    async def rehearse(self, job: Job) -> None:
        async with self._rehearsing(job) as attempt:
            await self._pipeline.open_tools(attempt)
            if isinstance(self._solver, Prepared):
                with self._benchmark.folder.reporting("[solver]"):
                    await self._solver.prepare(attempt)
        if self._benchmark.config.run.batch:
            _ = self.context.model  # to find now whether it has a batch API
        self.note = self._services.context.note()
        self.warning = self._services.context.warning()

    def ahead_of(self, jobs: Iterator[Job]) -> Iterator[Job]:
        main = self._services.context.main
        if main and main.cache and main.cache.takes_marks and not self._benchmark.config.run.batch:
            return announced(jobs, self._benchmark, main.cache)
        return jobs

    async def tool_schemas(self, jobs: Iterable[Job]) -> list[dict[str, Any]]:
        """The tools of each of the config's entries, at the first of these jobs that has some."""
        schemas = []
        for source in self._benchmark.tools:
            for job in jobs:
                async with self._rehearsing(job) as attempt:
                    with self._benchmark.folder.reporting(source.where):
                        tools = await source.open(attempt)
                schemas += [tool.schema for tool in tools]
                if tools:
                    break
        return schemas

    async def attempt(self, job: Job) -> Record:
        attempt = self._new_attempt(job)
        self.active.add(attempt)
        try:
            verdict = await self._pipeline.conclude(attempt)
            attempt.verdict = None if attempt.ledger.must_start_over else verdict
            if attempt.verdict and verdict.cause == Cause.CHECKER:
                attempt.ledger.drop_judges_replies(attempt, attempt.clock)
        finally:
            self.active.discard(attempt)
            attempt.end()
            if attempt.grading_clean_ups:
                await self._pipeline.clean_up(attempt, attempt.after_grading)
        if not attempt.verdict:
            return await self.attempt(_from_the_start(attempt))
        return self._benchmark.grader.with_metrics(attempt.record(), attempt.row)

    def _new_attempt(self, job: Job) -> LiveAttempt:
        row = self._benchmark.schema.model_validate(job.cells)
        return LiveAttempt(job, row, self._services, self._benchmark.grader.time_limit(row))

    @asynccontextmanager
    async def _rehearsing(self, job: Job) -> AsyncIterator[LiveAttempt]:
        context = self._services.context
        attempt = self._new_attempt(job._replace(saved=None, journal=(), counted=False))
        context.rehearsal = True
        try:
            async with attempt.after_grading, attempt.after_solving:
                with self._benchmark.folder.reporting("[prompt]"):
                    attempt.begin(self._pipeline.prompt_for(attempt))
                if self._benchmark.grader.grades_work:
                    with self._benchmark.folder.reporting("[checker]"):
                        await self._grading.set_up(attempt)
                yield attempt
        finally:
            context.rehearsal = False


def _call_model(attempt: Attempt) -> Awaitable[Reply]:
    return attempt.call(attempt.engine.model, attempt.messages, attempt.tool_schemas)


def _from_the_start(attempt: LiveAttempt) -> Job:
    """The same job with its journal and its spending, but with no answer and no workspace."""
    job = attempt.job
    saved = replace(attempt.record(), answer=None, answers=(), workspace=None)
    without_workspace = JournalEntry(job.id, job.run, calls=0, seconds=0)
    journal = (*attempt.ledger.recall.usable, *attempt.ledger.written, without_workspace)
    return job._replace(saved=saved, journal=journal)
