"""Grades answers in checker processes, each answer under a time limit."""

import asyncio
import math
from collections import deque
from contextlib import closing

import msgspec
from msgspec import Struct

from ape._base.uptime import Deadline, Uptime
from ape._benchmark.adapter import Submission
from ape._benchmark.grader import Grader
from ape._checking.process import CheckerProcess, can_fork
from ape._checking.worker import Graded, Problem
from ape.errors import InputError, OutOfTime, Stopped, describe
from ape.record import Cause, Status, Verdict

# Quick checks cross the pipe in batches of about this much work; slow ones go singly.
_BATCH_SECONDS = 0.01
_LARGEST_BATCH = 128
_LEAST_SECONDS_TO_LOAD = 300
_SECONDS_UNWATCHED = 0.05

_read_graded = msgspec.json.Decoder(Graded).decode
_read_problem = msgspec.json.Decoder(Problem | None).decode


class _Task(Struct):
    number: int
    submission: Submission
    verdict: asyncio.Future[Verdict]


class Pool:
    """The checker processes of one benchmark. One that dies or is killed is replaced."""

    def __init__(self, size: int, uptime: Uptime) -> None:
        self._size = size
        self._uptime = uptime
        self._graders: list[Grader] = []
        self._waiting: deque[_Task] = deque()
        self._arrived = asyncio.Event()
        self._processes: list[CheckerProcess] = []
        self._drivers: list[asyncio.Task[None]] = []

    def add(self, grader: Grader) -> int:
        """Gives the grader's number. Those added before `start` are quickest to load."""
        self._graders.append(grader)
        return len(self._graders) - 1

    async def load(self, number: int) -> None:
        """Have each process make this grader's checker, or raise. No grading may be under way."""
        await self.start()
        for process in self._processes:
            process.ask_to_load(number, self._graders[number])
        for process in self._processes:
            await self._await_loaded(process, number)

    def grade(self, number: int, submission: Submission) -> asyncio.Future[Verdict]:
        verdict = asyncio.get_running_loop().create_future()
        self._waiting.append(_Task(number, submission, verdict))
        self._arrived.set()
        return verdict

    async def close(self) -> None:
        """End the processes. A later `start` makes new ones."""
        for driver in self._drivers:
            driver.cancel()
        await asyncio.gather(*self._drivers, return_exceptions=True)
        self._drivers.clear()
        while self._processes:
            await self._processes.pop().close()

    async def start(self) -> None:
        """Start the processes, unless they run or there is no grader."""
        if self._processes or not self._graders:
            return
        forks = can_fork() and all(g.config.run.checker_start == "auto" for g in self._graders)
        for slot in range(self._size):
            starting = CheckerProcess.fork(self._graders) if forks else CheckerProcess.spawn()
            self._processes.append(await starting)
            self._drivers.append(asyncio.create_task(self._drive(slot)))

    async def _await_loaded(self, process: CheckerProcess, number: int) -> None:
        end = self._uptime.now() + max(self._limit(number), _LEAST_SECONDS_TO_LOAD)
        try:
            with Deadline(self._uptime, lambda: end - self._uptime.now()):
                [answer] = await process.receive()
        except (EOFError, TimeoutError):
            code = await process.close()
            raise InputError(f"[checker] Its process did not start (exit code {code}).") from None
        if problem := _read_problem(answer):
            raise Stopped(problem.text) if problem.stops_the_run else InputError(problem.text)
        process.loaded.add(number)

    async def _drive(self, slot: int) -> None:
        size = 1
        while True:
            while not self._waiting:
                self._arrived.clear()
                await self._arrived.wait()
            batch = deque(self._waiting.popleft() for _ in range(min(size, len(self._waiting))))
            try:
                process = await self._ready(slot, batch)
                seconds_each = await self._grade_batch(process, batch)
                size = self._next_size(size, seconds_each)
            except Exception as error:
                _settle(batch, error if isinstance(error, Stopped) else _broken(describe(error)))
            self._waiting.extendleft(reversed(batch))
            self._arrived.set()

    def _next_size(self, size: int, seconds_each: float) -> int:
        # The next checks may be slow ones, which other processes should get their share of.
        most = min(2 * size, _LARGEST_BATCH) if self._size > 1 else _LARGEST_BATCH
        return max(1, min(most, int(_BATCH_SECONDS / seconds_each)))

    async def _ready(self, slot: int, batch: deque[_Task]) -> CheckerProcess:
        """The slot's process, alive and with the checkers that this batch needs."""
        if self._processes[slot].killed:
            await self._processes[slot].close()
            self._processes[slot] = await CheckerProcess.spawn()
        process = self._processes[slot]
        for number in {task.number for task in batch} - process.loaded:
            process.ask_to_load(number, self._graders[number])
            await self._await_loaded(process, number)
        return process

    async def _grade_batch(self, process: CheckerProcess, batch: deque[_Task]) -> float:
        """Settle tasks until the batch is empty or the process is dead. Returns seconds a task.

        Those are the process's own. Seen from a busy loop, every check would look slow.
        """
        count = len(batch)
        total = 1e-6
        process.send([(task.number, task.submission) for task in batch])
        with closing(_Watchdog(process, self._uptime)) as watchdog:
            while batch and not process.killed:
                limit = self._limit(batch[0].number)
                watchdog.allow(limit)
                try:
                    answers = await process.receive()
                except EOFError:
                    _settle(batch, await _verdict_of_dead(process, limit))
                    return math.inf
                for outcome, seconds in map(_read_graded, answers):
                    _settle(batch, Stopped(outcome) if isinstance(outcome, str) else outcome)
                    total += seconds
        return total / count

    def _limit(self, number: int) -> float:
        return self._graders[number].config.run.checker_timeout


async def _verdict_of_dead(process: CheckerProcess, limit: float) -> Verdict:
    if not process.killed:
        return _broken(f"The checker's process died (exit code {await process.close()})")
    error = OutOfTime("[run] checker_timeout", limit)
    return Verdict(Status.TIMEOUT, reason=str(error), cause=error.cause, time_limit=limit)


class _Watchdog:
    """Kills a process at the limit. Time in which it was kept from running does not count."""

    def __init__(self, process: CheckerProcess, uptime: Uptime) -> None:
        self._process = process
        self._uptime = uptime
        self._end = math.inf
        self._waited_before: float | None = None
        # Most checks are over between two looks, and so cost no reading of /proc.
        self._timer = asyncio.get_running_loop().call_later(_SECONDS_UNWATCHED, self._look)

    def allow(self, seconds: float) -> None:
        """Call as a check begins."""
        self._end = self._uptime.now() + seconds
        self._waited_before = None

    def close(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        waited = self._process.seconds_kept_waiting()
        if self._waited_before is None:
            self._waited_before = waited
        if self._uptime.now() < self._end + waited - self._waited_before:
            self._timer = asyncio.get_running_loop().call_later(_SECONDS_UNWATCHED, self._look)
        else:
            self._process.kill()


def _broken(reason: str) -> Verdict:
    return Verdict(Status.ERROR, reason=reason, cause=Cause.CHECKER)


def _settle(batch: deque[_Task], outcome: Verdict | Stopped) -> None:
    future = batch.popleft().verdict
    if future.done():
        return
    if isinstance(outcome, Stopped):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
