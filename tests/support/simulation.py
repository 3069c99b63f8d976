"""The real caller and gates against simulated servers, on a clock that skips all waiting."""

import asyncio
import heapq
import itertools
import random
import selectors
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from ape._base.uptime import Uptime
from ape._calls.budget import RunBudget
from ape._calls.caller import Call, ModelCaller, OutOfPatience
from ape._calls.stop import StopSignal
from ape._run.fan_out import each
from ape._run.workers import AutoWorkers
from ape.config import Config
from ape.errors import Fault
from ape.messages import Message
from ape.model import Model, Reply, Request
from ape.provider import RateLimited, Transient
from ape.record import Usage

REPLY = Reply(Message("assistant", "4"), usage=Usage(1, 1, 1))


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._now = 0.0
        selector = selectors.SelectSelector()
        selector.select = self._skip
        super().__init__(selector)

    def time(self):
        return self._now

    def _skip(self, seconds):
        assert seconds is not None, "everything waits, and nothing is due"
        self._now += seconds
        return []


def now():
    return asyncio.get_running_loop().time()


class LoopUptime(Uptime):
    def now(self):
        return now()

    async def beat(self, every):
        while True:
            await asyncio.sleep(every)
            self._look_at_those_due()


class Server(Model):
    """Serves any number at once. A request's only message is the seconds of work that it is."""

    streams = False

    def __init__(self):
        self.in_flight = self.refused = 0
        self.loads = []

    async def complete(self, request):
        self.in_flight += 1
        self.loads.append(self.in_flight)
        try:
            await self.serve(request.messages[0], request)
        except Transient:
            self.refused += 1
            raise
        finally:
            self.in_flight -= 1
        return REPLY

    async def serve(self, work, request):
        await self.write(work, request)

    async def write(self, work, request):
        if self.streams:
            request.show("writing")
        await asyncio.sleep(work)


class Refusing(Server):
    """`slots` gives how many it takes at once at a given time."""

    def __init__(self, slots, error=RateLimited):
        super().__init__()
        self._slots = slots if callable(slots) else lambda _: slots
        self._error = error
        self._busy = 0

    async def serve(self, work, request):
        if self._busy >= self._slots(now()):
            await asyncio.sleep(0.05)
            raise self._error("busy", wait=1)
        self._busy += 1
        await asyncio.sleep(work)
        self._busy -= 1


class Metered(Server):
    """So much a minute, of calls or of work. It comes back steadily, or all on the minute."""

    def __init__(self, allowance, *, by_work=False, steadily=True):
        super().__init__()
        self._allowance = self._left = allowance
        self._by_work = by_work
        self._steadily = steadily
        self._filled = 0.0

    async def serve(self, work, request):
        minutes = now() / 60 if self._steadily else now() // 60
        self._left = min(self._allowance, self._left + (minutes - self._filled) * self._allowance)
        self._filled = minutes
        cost = work if self._by_work else 1
        if cost > self._left:
            await asyncio.sleep(0.05)
            raise RateLimited("too much in a minute")
        self._left -= cost
        await asyncio.sleep(work)


class Flaky(Server):
    """Fails a share of calls, whatever the load."""

    def __init__(self, share, error):
        super().__init__()
        self._share = share
        self._error = error

    async def serve(self, work, request):
        if random.random() < self._share:
            raise self._error("not now")
        await asyncio.sleep(work)


class Queueing(Server):
    """Calls that go out together reach it in any order. It is ready after `loading` seconds.

    With the chance `jumping`, a slot that comes free goes to whichever call came last.
    """

    def __init__(self, slots, loading=0, jumping=0):
        super().__init__()
        self._slots = slots if callable(slots) else lambda _: slots
        self._loading = loading
        self._jumping = jumping
        self._busy = 0
        self._waiting = deque()

    async def serve(self, work, request):
        await asyncio.sleep(random.uniform(0, 0.002))
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._let_in(self._waiting.popleft)
        await turn
        try:
            await self.write(max(0, self._loading - now()) + work, request)
        finally:
            jumps = random.random() < self._jumping
            asyncio.get_running_loop().call_later(0.003 * jumps, self._free_a_slot, jumps)

    def _free_a_slot(self, jumps):
        self._busy -= 1
        self._let_in(self._waiting.pop if jumps else self._waiting.popleft)

    def _let_in(self, choose):
        while self._waiting and self._busy < self._slots(now()):
            if not (turn := choose()).done():
                self._busy += 1
                turn.set_result(None)


class Batching(Server):
    """Works on all calls at once, `slowdown(count)` times slower than on one."""

    def __init__(self, slowdown):
        super().__init__()
        self._slowdown = slowdown
        self._calls = []
        self._done = self._since = 0.0
        self._numbers = itertools.count()
        self._timer = None

    async def serve(self, work, request):
        self._catch_up()
        reply = asyncio.get_running_loop().create_future()
        heapq.heappush(self._calls, (self._done + work, next(self._numbers), reply))
        self._plan()
        await reply

    def _catch_up(self):
        if self._calls:
            self._done += (now() - self._since) / self._slowdown(len(self._calls))
        self._since = now()

    def _plan(self):
        if self._timer:
            self._timer.cancel()
        if self._calls:
            seconds = (self._calls[0][0] - self._done) * self._slowdown(len(self._calls))
            self._timer = asyncio.get_running_loop().call_later(seconds, self._finish_one)

    def _finish_one(self):
        self._catch_up()
        reply = heapq.heappop(self._calls)[2]
        if not reply.done():
            reply.set_result(None)
        self._plan()


@dataclass
class Result:
    seconds: float = 0.0
    work: float = 0.0
    lost: int = 0
    timed: list = field(default_factory=list)
    """For each reply, its seconds of work and the seconds counted against a limit."""


def steady(seconds):
    return lambda share_done: seconds


def spread(mean, sigma):
    return lambda share_done: mean * random.lognormvariate(-(sigma**2) / 2, sigma)


def mixed(short, long, share_short):
    return lambda share_done: short if random.random() < share_short else long


def simulate(server, work, rows, *, steps=1, timeout=1200, attempt_timeout=None, seed=0):
    """`work` gives a call's seconds of work from the share of the run's calls that are made."""
    config = Config(
        data={"path": ""},
        checker={"callable": ""},
        model={"name": "m", "timeout": timeout},
        run={"attempt_timeout": attempt_timeout},
        name="simulated",
        folder=Path(),
        output=Path(),
    )
    random.seed(seed)
    works = [work(number / (rows * steps)) for number in range(rows * steps)]
    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        return runner.run(_run(server, config, works, rows, steps))


async def _run(server, config, works, rows, steps):
    uptime = LoopUptime()
    stop = StopSignal()
    workers = AutoWorkers([config], uptime)
    gate = workers.gate_for(config.model, config)
    budget = RunBudget(config.run, stop)
    caller = ModelCaller(
        server, config.model, config, key=b"", gate=gate, budget=budget, stop=stop, uptime=uptime
    )
    result = Result(work=sum(works))
    to_do = iter(works)

    async def attempt(_):
        await workers.solvers.enter()
        try:
            for work in itertools.islice(to_do, steps):
                call = Call(Request([work]), config.run.attempt_timeout, lambda *_: None, print)
                result.timed.append((work, (await caller.call(call)).seconds))
        except (Fault, OutOfPatience):
            result.lost += 1
        workers.solvers.leave()

    limit = config.run.attempt_timeout or config.model.timeout
    beating = asyncio.create_task(uptime.beat(every=min(limit / 10, result.work / len(works))))
    await each(iter(range(rows)), attempt, 2000)
    beating.cancel()
    result.seconds = now()
    return result
