"""Runs a solution's tests in the sandbox."""

import asyncio
import warnings
from contextlib import nullcontext
from typing import Any

from pydantic import BaseModel

from ape.attempt import Attempt, RunContext
from ape.checker import CheckResult, Failed, Passed
from ape.config import Config
from ape.data import field_for
from ape.errors import Fault, InputError, OutOfTime
from ape_graders.adapters import reply_with
from ape_graders.reference import ReferenceChecker, as_text
from ape_graders.runners import Report, Runners, shared_runners
from ape_workspace import Sandbox


class Tests(ReferenceChecker):
    """Runs Python code, and then the row's tests in the same namespace."""

    def __init__(
        self,
        config: Config,
        schema: type[BaseModel],
        field: str = "tests",
        timeout: float = 10,
        solution: str | None = None,
    ) -> None:
        super().__init__(config, schema, field)
        if type(timeout) not in (int, float) or not 0 < timeout < 1e6:
            raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        limits = {"[checker] timeout": timeout, "[run] checker_timeout": config.run.checker_timeout}
        self._timeout_key, self._timeout = min(limits.items(), key=lambda limit: limit[1])
        self._solution = solution and field_for(schema, solution, "[checker] solution")

    def read(self, data: Any) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                compile("\n".join(self.accepted(data)), "tests", "exec", dont_inherit=True)
        except SyntaxError as error:
            raise self.unreadable(data, f"Python: {error}") from None

    async def prepare(self, engine: RunContext) -> None:
        """Start a sandbox now, so that a missing one is found before any answer is paid for."""
        # A fixed hash seed gives sets one order, and so one answer one verdict.
        self._sandbox = Sandbox(self._config, variables={"PYTHONHASHSEED": "0"})
        workers = self._config.run.checker_workers
        self._runners = await engine.resource(Runners, lambda: shared_runners(workers))
        try:
            await self._runners.prove(self._sandbox)
        except Fault:
            await asyncio.to_thread(self._sandbox.check)  # it knows the usual causes
            raise

    async def check(self, data: Any, solution: Any, attempt: Attempt | None = None) -> CheckResult:
        tests = "\n".join(self.accepted(data))
        job = {"code": as_text(solution), "tests": tests, "timeout": self._timeout}
        # The run's clock would count the wait for a processor.
        with attempt.clock.paused() if attempt else nullcontext():
            report = await self._runners.run(self._sandbox, job)
            if report.outcome == "killed":
                # Only in a new sandbox is it certain that no earlier solution is to blame.
                report = await self._runners.run(self._sandbox, job | {"watch": True}, new=True)
        match report:
            case Report("passed"):
                return Passed()
            case Report("timeout"):
                raise OutOfTime(self._timeout_key, self._timeout)
            case Report("broken"):
                raise Fault(f"The row's tests cannot be run: {report.detail}")
            case Report("killed", suspect=False):
                raise Fault("The tests were killed from outside, twice")
        return Failed(report.detail)

    def reference(self, data: Any) -> str | None:
        code = self._solution and getattr(data, self._solution)
        return (reply_with(code, self._config) or code) if code else None
