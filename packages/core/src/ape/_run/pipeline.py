"""Takes one attempt through its stages: prompt, tools, solver, checker, verdict."""

import asyncio
import inspect
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from ape._base.signatures import is_async
from ape._benchmark.benchmark import Benchmark
from ape._benchmark.metering import calls_through_ape, why_no_cap_holds
from ape._plugins.factories import name_of
from ape._run.attempt import LiveAttempt
from ape._run.chain import Handler, settled
from ape._run.grading import Grading
from ape._run.origin import Origin, is_being_cancelled, is_our_cancellation, verdict_for
from ape._run.seating import Seating
from ape._run.shared import Shared
from ape.errors import Ended, Fault, InputError, OutOfTime, Stopped, Unparsed
from ape.messages import Message, last_said
from ape.record import Cause, Status, Usage, Verdict
from ape.solver import Solver
from ape.tool import Tool

_MODELS_ENDINGS = (Cause.TOKEN_LIMIT, Cause.CONTEXT_WINDOW, Cause.REFUSAL)


class Pipeline:
    """`parse` is `grading.grade` inside the middleware."""

    def __init__(
        self,
        benchmark: Benchmark,
        shared: Shared,
        solver: Solver,
        *,
        seating: Seating,
        grading: Grading,
        parse: Handler,
    ) -> None:
        self._benchmark = benchmark
        self._shared = shared
        self._solver = solver
        self._solver_is_async = is_async(solver)
        self._seating = seating
        self._grades_work = benchmark.grader.grades_work
        self._grading = grading
        self._parse = parse
        self._solver_origin = Origin(Cause.SOLVER, name_of(benchmark.config.solver.callable))

    async def conclude(self, attempt: LiveAttempt) -> Verdict:
        """The attempt's verdict, however it ends, or raise `Stopped`."""
        try:
            try:
                return _naming_the_steps(attempt, settled(await self._verdict(attempt)))
            except Unparsed as error:
                return _naming_the_steps(attempt, verdict_for(error, self._benchmark.folder))
            finally:
                if not is_being_cancelled():
                    attempt.ledger.raise_if_unanswered()
        except Stopped as error:
            self._shared.stop.set(str(error))
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if is_our_cancellation(error):
                raise
            verdict = verdict_for(error, self._benchmark.folder)
        if verdict.cause == Cause.ATTEMPT_TIMEOUT:
            verdict.time_limit = attempt.clock.limit
        return verdict

    def prompt_for(self, attempt: LiveAttempt, part: Any = None) -> list[Message]:
        try:
            return self._benchmark.prompt.messages(part or attempt.row, attempt.run)
        except Exception as error:
            Origin(Cause.PROMPT, name_of(attempt.config.prompt.callable)).mark(error)
            raise

    async def open_tools(self, attempt: LiveAttempt) -> None:
        if not attempt.job.with_tools:
            return
        tools: dict[str, Tool] = {}
        for source in self._benchmark.tools:
            try:
                with self._benchmark.folder.reporting(source.where):
                    for tool in await source.open(attempt):
                        if tool.name in tools:
                            raise InputError(f"Two tools are named {tool.name!r}.")
                        tools[tool.name] = tool
            except InputError as error:
                Origin(Cause.TOOL, source.key).mark(error)
                raise
        attempt.give_tools(tools)

    async def clean_up(self, attempt: LiveAttempt, stack: AsyncExitStack) -> None:
        try:
            await stack.aclose()
        except Exception as error:
            # A tool that fails to close costs no answer, unless it says that grading is unsafe.
            if isinstance(error, Fault | Ended) and stack is attempt.solving_clean_ups:
                Origin(Cause.TOOL, "close").mark(error)
                raise
            attempt.note("cleanup", self._benchmark.folder.explain(error))

    async def _verdict(self, attempt: LiveAttempt) -> Verdict:
        saved = attempt.job.saved
        if saved and self._benchmark.grader.can_regrade(saved):
            attempt.restore(saved, self.prompt_for(attempt))
        if attempt.unfinished:
            return await self._grade_unfinished(attempt)
        try:
            with attempt.clock.enforced():
                if attempt.answer is None:
                    attempt.submit(await self._solve(attempt))
                verdict: Verdict = await self._parse(attempt)
                return verdict
        except OutOfTime:
            if not self._benchmark.grader.checker_class.grades_unfinished:
                raise
        attempt.ledger.raise_if_unanswered()
        attempt.unfinished = True
        attempt.submit(last_said(attempt.transcript))
        return await self._grade_unfinished(attempt)

    async def _solve(self, attempt: LiveAttempt) -> str:
        with attempt.clock.paused():
            await self._seating.take(attempt)
        try:
            self._shared.stop.check()
            attempt.begin(self.prompt_for(attempt))
            if self._grades_work:
                await self._grading.set_up(attempt)
            if self._benchmark.tools:
                await self._seating.open_tools(attempt, self.open_tools)
            if self._grades_work and (parts := self._grading.parts(attempt)):
                answer = await self._solve_in_parts(attempt, parts)
            else:
                answer = await self._call_solver(attempt)
            attempt.ledger.raise_if_unanswered()
            attempt.ledger.go_live()
            if not attempt.ledger.has_called and not self._solver_is_metered:
                self._note_unseen_calls(attempt)
        except (Fault, Stopped, asyncio.CancelledError):
            attempt.interrupted = not attempt.clock.expired
            raise
        finally:
            attempt.tool_schemas = ()
            if attempt.keeps_seat:
                attempt.after_grading.at_last(self._seating.leave, attempt)
            else:
                self._seating.leave(attempt)
            if attempt.solving_clean_ups:
                with attempt.clock.paused():
                    await self.clean_up(attempt, attempt.after_solving)
        return answer

    async def _solve_in_parts(self, attempt: LiveAttempt, parts: AsyncGenerator[Any]) -> str:
        """A part that runs out of time ends alone, and `OutOfTime` is raised after the last."""
        whole = attempt.clock
        answer = ""
        ran_out = []
        number = 0
        with whole.paused():
            async with aclosing(parts):
                async for part in parts:
                    self._shared.stop.check()
                    limit = self._benchmark.grader.time_limit(part)
                    attempt.begin_part(number, self.prompt_for(attempt, part), limit)
                    try:
                        with attempt.clock.enforced():
                            answer = await self._call_solver(attempt)
                    except OutOfTime as error:
                        attempt.note(error.cause, str(error))
                        ran_out.append(attempt.clock)
                    attempt.ledger.raise_if_unanswered()
                    attempt.clock = whole
                    number += 1
        if ran_out:
            attempt.clock = min(ran_out, key=lambda clock: clock.limit or 0)
            raise attempt.clock.out_of_time()
        return answer

    @cached_property
    def _solver_is_metered(self) -> bool:
        """If so, an attempt without a call is one that needed none."""
        return calls_through_ape(self._solver)

    def _note_unseen_calls(self, attempt: LiveAttempt) -> None:
        """A solver that called no model through APE may have called one by itself."""
        attempt.spend(Usage(0, 0, 0, unpriced_calls=1))
        if attempt.job.counted and attempt.config.run.is_capped:
            self._shared.stop.set(why_no_cap_holds(self._solver_origin.name))

    async def _call_solver(self, attempt: LiveAttempt) -> str:
        try:
            if self._solver_is_async:
                answer = self._solver(attempt)
            else:
                answer = await attempt.in_thread(self._solver, attempt)
            if inspect.isawaitable(answer):
                answer = await answer
        except (Exception, SystemExit) as error:
            if self._grades_work and isinstance(error, Ended) and error.cause in _MODELS_ENDINGS:
                attempt.note(error.cause, str(error))
                return last_said(attempt.transcript)
            self._solver_origin.mark(error)
            raise
        if not isinstance(answer, str):
            raise self._solver_origin.returned(answer, "the answer as text")
        return answer

    async def _grade_unfinished(self, attempt: LiveAttempt) -> Verdict:
        try:
            verdict: Verdict = await self._grading.grade(attempt)
        except Unparsed:
            verdict = Verdict(Status.TIMEOUT)
        if verdict.status == Status.ERROR:
            return verdict
        saved = attempt.job.saved
        return replace(
            verdict,
            status=Status.TIMEOUT,
            cause=Cause.ATTEMPT_TIMEOUT,
            reason="Out of time; the work so far was graded",
            time_limit=(saved and saved.time_limit) or attempt.clock.limit,
        )


def _naming_the_steps(attempt: LiveAttempt, verdict: Verdict) -> Verdict:
    """A model that was cut short may only seem to have had no answer, or a wrong one."""
    if not attempt.out_of_steps or verdict.status not in (Status.FAILED, Status.PARSING_FAILED):
        return verdict
    reason = f"Out of steps: [solver] max_steps = {attempt.steps}"
    reason += f". {verdict.reason}" if verdict.reason else ""
    return replace(verdict, cause=Cause.MAX_STEPS, reason=reason)
