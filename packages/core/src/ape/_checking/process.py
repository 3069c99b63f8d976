"""Starts, talks to and kills one checker process."""

import asyncio
import contextlib
import gc
import os
import pickle
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from ape._base import environment
from ape._benchmark.grader import Grader
from ape._checking import worker
from ape._plugins.registry import installed
from ape.config import ModelSettings
from ape.errors import InputError, describe

_GRADING_KINDS = ("dataset", "schema", "adapter", "checker")
_BYTES_A_READ = 1 << 20


class CheckerProcess:
    """A process in a session of its own, so that whatever the checker starts dies with it."""

    def __init__(
        self,
        pid: int,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        *,
        inherited: int = 0,
        spawned: asyncio.subprocess.Process | None = None,
    ) -> None:
        self.killed = False
        self.loaded: set[int] = set()
        """The numbers of the graders whose checkers it has made."""
        self._pid = pid
        self._reader = reader
        self._unfinished_line = b""
        self._writer = writer
        self._inherited = inherited
        self._spawned = spawned
        self._code: int | None = None

    @classmethod
    async def fork(cls, graders: Sequence[Grader]) -> Self:
        """Start in a few milliseconds, with all that is imported. See `can_fork`."""
        ours, theirs = socket.socketpair()
        parent = os.getpid()
        sys.stdout.flush()
        sys.stderr.flush()
        if (pid := os.fork()) == 0:
            gc.freeze()  # the parent's garbage holds sockets that are still the parent's
            os.setsid()
            ours.close()
            worker.serve(graders, theirs.makefile("rb"), theirs.makefile("wb"), parent)
        theirs.close()
        return cls(pid, *await asyncio.open_connection(sock=ours), inherited=len(graders))

    @classmethod
    async def spawn(cls) -> Self:
        """Start a new interpreter, which loads each benchmark from its config."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", f"import {worker.__name__} as worker; worker.main()"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=environment.whole({}),
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        started = cls(process.pid, process.stdout, process.stdin, spawned=process)
        started.send((sys.path, os.getpid()))
        return started

    def ask_to_load(self, number: int, grader: Grader) -> None:
        """Have it make a checker. It answers None, or else a `Problem`."""
        if number < self._inherited:
            self.send(worker.Load(number, None, {}))
        else:
            self.send(worker.Load(number, _pickled(grader), grader.sources))

    def send(self, value: Any) -> None:
        if not self._writer.is_closing():
            self._writer.write(worker.frame(pickle.dumps(value)))

    async def receive(self) -> list[bytes]:
        """All the answers that have come, one at least, or raise EOFError if it has died."""
        chunks = [self._unfinished_line]
        while b"\n" not in chunks[-1]:
            try:
                chunks.append(await self._reader.read(_BYTES_A_READ))
            except OSError as error:
                raise EOFError from error
            if not chunks[-1]:
                raise EOFError
        *lines, self._unfinished_line = b"".join(chunks).split(b"\n")
        return lines

    def seconds_kept_waiting(self) -> float:
        """How long it has been ready to run and had no processor. Only Linux tells."""
        try:
            return int(Path(f"/proc/{self._pid}/schedstat").read_bytes().split()[1]) / 1e9
        except (OSError, IndexError, ValueError):
            return 0.0

    def kill(self) -> None:
        if self._code is None:
            self.killed = True
            with contextlib.suppress(OSError):
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            with contextlib.suppress(OSError, AttributeError):  # Windows has no process groups
                os.killpg(self._pid, signal.SIGKILL)

    async def close(self) -> int:
        """Kill the process, and return its exit code, which is negative for a signal."""
        if self._code is None:
            self.kill()
            self._writer.close()
            if self._spawned:
                self._code = await self._spawned.wait()
            else:
                self._code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._code


def can_fork() -> bool:
    """Forking is safe only on Linux, and only while no other thread could hold a lock."""
    return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1


def _pickled(grader: Grader) -> bytes:
    import cloudpickle  # type: ignore[import-untyped]

    needless = {"model": ModelSettings(), "tools": {}, "sinks": {}, "middleware": {}}
    by_hand = [
        (entry.kind, entry.component._replace(target=entry.load()))
        for entry in installed().entries
        if entry.plugin.dist is None and entry.kind in _GRADING_KINDS
    ]
    try:
        pickled: bytes = cloudpickle.dumps((grader.config.model_copy(update=needless), by_hand))
    except Exception as error:
        raise InputError(
            f"The checker, adapter or schema cannot be sent to a worker process "
            f"({describe(error)}). Define it in a module and name it by its dotted path, "
            "create what it holds in its constructor, or make `check` async."
        ) from error
    return pickled
