"""Ordered messages between the driver and a host, sent in batches."""

import asyncio
import pickle
from typing import Any

from ape_dask.relay import Read, Write, until_one_ends


class Channel:
    """`send("name", ...)` at one end calls the receiver's `on_name(...)` at the other."""

    def __init__(self) -> None:
        self._batch: list[tuple[str, tuple[Any, ...]]] = []
        self._filled = asyncio.Event()

    def send(self, name: str, *arguments: Any) -> None:
        self._batch.append((name, arguments))
        self._filled.set()

    async def serve(self, receiver: object, read: Read, write: Write) -> None:
        """Carry messages both ways until the connection ends."""
        await until_one_ends(self._receive(receiver, read), self._flush(write))

    async def _receive(self, receiver: object, read: Read) -> None:
        while True:
            for name, arguments in pickle.loads(await read()):
                getattr(receiver, f"on_{name}")(*arguments)

    async def _flush(self, write: Write) -> None:
        while True:
            await self._filled.wait()
            self._filled.clear()
            batch = self._batch
            self._batch = []
            await write(pickle.dumps(batch))
