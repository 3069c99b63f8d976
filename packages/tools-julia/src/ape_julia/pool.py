"""Keeps a number of workers warm, and lends each to one call at a time."""

import asyncio
from contextlib import suppress

from ape.errors import Fault, describe
from ape_julia.protocol import Call, Outcome
from ape_julia.worker import Gone, Killed, Launcher, Worker


class Pool:
    def __init__(self, launcher: Launcher, size: int) -> None:
        self._launcher = launcher
        self.size = size
        self._idle: asyncio.Queue[tuple[Worker | Fault, asyncio.Event]] = asyncio.Queue()
        self._fault: Fault | None = None
        self._first = [asyncio.Event() for _ in range(size)]
        self._keepers: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._keepers = [asyncio.create_task(self._keep(tried)) for tried in self._first]

    async def close(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    async def check(self) -> None:
        """Wait for the workers' first start. Raises `Fault` if the latest start failed."""
        for tried in self._first:
            await tried.wait()
        if self._fault:
            raise self._fault

    async def execute(self, call: Call) -> Outcome:
        """Run a call on the next free worker. Its time counts from when it gets one."""
        with suppress(Killed):  # a call leaves nothing behind, so it can simply be made again
            return await self._execute(call)
        try:
            return await self._execute(call)
        except Killed as killed:
            return killed.outcome

    async def _execute(self, call: Call) -> Outcome:
        while True:
            worker, used = await self._idle.get()
            try:
                if isinstance(worker, Fault):
                    raise worker
                with suppress(Gone):
                    return await worker.execute(call)
            finally:
                used.set()

    async def _keep(self, tried: asyncio.Event) -> None:
        while True:
            try:
                async with self._launcher.start() as worker:
                    self._fault = None
                    tried.set()
                    while True:
                        await self._lend(worker)
                        await worker.reset()
            except Gone:
                pass
            except Exception as error:
                # The next call is told, and sets off another try.
                self._fault = Fault(describe(error))
                tried.set()
                await self._lend(self._fault)

    async def _lend(self, worker: Worker | Fault) -> None:
        used = asyncio.Event()
        self._idle.put_nowait((worker, used))
        await used.wait()
