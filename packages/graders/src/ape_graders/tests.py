"""Runs a solution's tests in the sandbox."""

import asyncio
import secrets
import warnings
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from ape import json
from ape.attempt import RunContext
from ape.checker import CheckResult, Failed, Passed
from ape.config import Config
from ape.data import field_for
from ape.errors import Fault, InputError, OutOfTime
from ape_graders.adapters import reply_with
from ape_graders.reference import ReferenceChecker, as_text
from ape_workspace import Sandbox

_SET_UP_SECONDS = 60
_GRACE_SECONDS = 10


class _Runner(NamedTuple):
    """A sandbox in which inside.py is waiting."""

    process: asyncio.subprocess.Process
    stack: AsyncExitStack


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
        self._timeout = timeout
        self._solution = solution and field_for(schema, solution, "[checker] solution")
        self._idle: list[_Runner] = []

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
        await engine.resource(self, self._lifetime)
        try:
            self._idle.append(await self._start())
        except Fault:
            await asyncio.to_thread(self._sandbox.check)  # it knows the usual causes
            raise

    async def check(self, data: Any, solution: Any) -> CheckResult:
        tests = "\n".join(self.accepted(data))
        job = {"code": as_text(solution), "tests": tests, "timeout": self._timeout}
        report = await self._run(self._idle.pop(), job) if self._idle else None
        # Only in a new sandbox is it certain that this solution, and no earlier one, broke it.
        match report or await self._run(await self._start(), job):
            case ("passed", _):
                return Passed()
            case ("timeout", _):
                raise OutOfTime("[checker] timeout", self._timeout)
            case ("broken", detail):
                raise Fault(f"The row's tests cannot be run: {detail}")
            case (_, detail):
                return Failed(detail)
        return Failed("The code went over the sandbox's limits, or ended the process that tests it")

    def reference(self, data: Any) -> str | None:
        code = self._solution and getattr(data, self._solution)
        return (reply_with(code, self._config) or code) if code else None

    @asynccontextmanager
    async def _lifetime(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            while self._idle:
                await self._idle.pop().stack.aclose()

    async def _start(self) -> _Runner:
        sandbox = self._sandbox
        source = Path(__file__).with_name("inside.py").read_text("utf-8")
        async with AsyncExitStack() as stack:
            command = [sandbox.python, "-c", source, sandbox.backend]
            process = await stack.enter_async_context(sandbox.spawn(command))
            if await _exchange(process, b"", _SET_UP_SECONDS) != b"ready\n":
                raise Fault(f"Python ({sandbox.python}) did not start in the sandbox")
            return _Runner(process, stack.pop_all())

    async def _run(self, runner: _Runner, job: dict[str, Any]) -> tuple[str, str] | None:
        """The outcome and its detail, or None if the runner broke. A clean one is used again."""
        token = secrets.token_hex(16)
        async with runner.stack:
            request = json.dumps(job | {"token": token}) + b"\n"
            reply = await _exchange(runner.process, request, self._timeout + _GRACE_SECONDS)
            if not reply.startswith(f'["{token}"'.encode()):
                return None
            _, outcome, detail, clean = json.loads(reply)
            if clean:
                self._idle.append(_Runner(runner.process, runner.stack.pop_all()))
            return outcome, detail


async def _exchange(process: asyncio.subprocess.Process, request: bytes, seconds: float) -> bytes:
    """Send this, and read a line; an empty one if the process does not answer."""
    assert process.stdin and process.stdout
    try:
        process.stdin.write(request)
        async with asyncio.timeout(seconds):
            return await process.stdout.readline()
    except (OSError, RuntimeError, ValueError):  # late, a closed pipe, or an endless line
        return b""
