"""One warm Julia in its sandbox. julia/main.jl describes what is said to it."""

import asyncio
import secrets
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ape.errors import Fault, InputError
from ape.text import shorten
from ape_julia.protocol import Call, Outcome
from ape_workspace import Result, Sandbox
from ape_workspace.deadline import deadline

_SCRIPTS = Path(__file__).with_name("julia")
_FLOOD = 10_000_000
_KEPT = 100_000
_START_SECONDS = 300
_ANSWER_SECONDS = 30


class Gone(Exception):
    """The worker has died or hangs. It holds the last that the worker said."""


class Killed(Exception):
    """A call was ended by none of our limits: by its own code, or from outside."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Worker:
    def __init__(self, process: asyncio.subprocess.Process, ending: Result) -> None:
        assert process.stdin and process.stdout
        self._pid = process.pid
        self._ending = ending
        self._input = process.stdin
        self._output = process.stdout
        self._token: bytes | None = None

    async def execute(self, call: Call) -> Outcome:
        """Run a call, after a `reset`. Raises `Killed`, or `Gone` if the code never started."""
        mark = _random_mark()
        code = call.code.encode()
        self._send(b"%s%010d%s" % (mark, len(code), code))
        await self._expect(mark)
        try:
            return await self._follow(mark, call.timeout)
        except Gone as gone:
            error = (
                "Julia was stopped. The code may have used too much memory or too many processes."
            )
            outcome = Outcome(status="runtime_error", stdout=str(gone), error=error)
            if not self._ending.limit:
                raise Killed(outcome) from None
            return outcome

    async def reset(self, seconds: float = _ANSWER_SECONDS) -> None:
        """End the call, if any, and wait until all that it left is gone."""
        await self._expect(self._stop(), seconds)
        self._token = None

    async def _follow(self, mark: bytes, seconds: float) -> Outcome:
        try:
            stdout = await self._read(mark, seconds)
        except TimeoutError:
            self._stop()
            error = f"The code was stopped after {seconds:g} s."
            return Outcome(status="timeout", stdout=await self._expect(mark), error=error)
        except asyncio.LimitOverrunError:
            stdout = _text(await self._output.read(_FLOOD))
            error = f"The code printed more than {_FLOOD:,} bytes, and was stopped."
            return Outcome(status="runtime_error", stdout=stdout, error=error)
        status, _, text = (await self._expect(mark, keep=2 * _KEPT)).partition("\n")
        if status == "success":
            return Outcome(status="success", stdout=stdout, result=text)
        if status == "syntax_error":
            return Outcome(status="syntax_error", stdout=stdout, error=text)
        outcome = Outcome(status="runtime_error", stdout=stdout, error=text)
        if status == "killed":
            raise Killed(outcome)
        return outcome

    def _stop(self) -> bytes:
        if not self._token:
            self._token = _random_mark()
            self._send(self._token)
        return self._token

    def _send(self, data: bytes) -> None:
        if not self._input.is_closing():
            self._input.write(data)

    async def _expect(
        self, mark: bytes, seconds: float = _ANSWER_SECONDS, keep: int = _KEPT
    ) -> str:
        """Read up to a mark that a sound worker is about to send."""
        while True:
            try:
                return await self._read(mark, seconds, keep)
            except asyncio.LimitOverrunError as overrun:
                await self._output.read(overrun.consumed)
            except TimeoutError:
                raise Gone("") from None

    async def _read(self, mark: bytes, seconds: float, keep: int = _KEPT) -> str:
        try:
            async with deadline(seconds, self._pid):
                return _text((await self._output.readuntil(mark))[: -len(mark)], keep)
        except asyncio.IncompleteReadError as end:
            raise Gone(_text(end.partial)) from None


class Launcher:
    """Starts workers, each in a sandbox of its own."""

    def __init__(self, sandboxed: bool, memory_mb: int) -> None:
        if sys.platform != "linux":
            raise InputError("This needs Linux. Run `docker compose --profile julia up -d`.")
        binaries = _find_julia()
        if sandboxed and not shutil.which("bwrap"):
            raise InputError(
                "The model's code needs a sandbox. Run `sudo apt install bubblewrap`, "
                "or start the server with `docker compose --profile julia up -d`."
            )
        # Not the whole prefix, which may be ~/.local.
        parts = [binaries.parent / name for name in ("lib", "lib64", "libexec", "share/julia")]
        self._sandbox = Sandbox(
            sandbox="bubblewrap" if sandboxed else "none",
            readable=[str(path) for path in (_SCRIPTS, binaries, *parts) if path.exists()],
            memory_mb=memory_mb,
            # A fork has one thread, and would share an io_uring with its parent.
            variables={"OPENBLAS_NUM_THREADS": "1", "UV_USE_IO_URING": "0"},
        )
        options = "--startup-file=no --threads=1,0 --gcthreads=1 --color=no"
        self._command = [
            str(binaries / "julia"),
            *options.split(),
            f"--heap-size-hint={memory_mb // 2}M",
            str(_SCRIPTS / "main.jl"),
            *(["/tmp", "/dev/shm"] if sandboxed else []),
        ]

    @asynccontextmanager
    async def start(self) -> AsyncIterator[Worker]:
        """A worker that has passed a first call, or a `Fault`."""
        ending = Result()
        spawn = self._sandbox.spawn(
            self._command, result=ending, limit=_FLOOD, stderr=subprocess.STDOUT
        )
        async with spawn as process:
            worker = Worker(process, ending)
            try:
                await worker.reset(_START_SECONDS)
                outcome = await worker.execute(Call(code="f(x) = x + 1; f(1)"))
                if outcome.result != "2":
                    raise Gone(f"{outcome.stdout}{outcome.error}")
                await worker.reset()
            except (Gone, Killed) as gone:
                raise Fault(f"Julia did not start: {shorten(str(gone).strip(), 2000)}") from None
            try:
                yield worker
            finally:
                # At the end of its input it ends its descendants, which only a sandbox would.
                with suppress(TimeoutError):
                    async with asyncio.timeout(2):
                        await process.communicate(b"")


def _find_julia() -> Path:
    """The folder of the real program: the one on PATH may be juliaup's launcher."""
    fix = "Install it with `conda install -c conda-forge julia`, or see julialang.org/install"
    if not shutil.which("julia"):
        raise InputError(f"`julia` is not on the PATH. {fix}.")
    query = 'VERSION >= v"1.12" ? print(Sys.BINDIR) : print(stderr, "it is ", VERSION)'
    found = subprocess.run(
        ["julia", "--startup-file=no", "-e", query], capture_output=True, text=True
    )
    if not found.stdout:
        raise InputError(f"This needs Julia 1.12 or later: {found.stderr.strip()}. {fix}.")
    return Path(found.stdout)


def _random_mark() -> bytes:
    return secrets.token_hex(16).encode()


def _text(data: bytes, keep: int = _KEPT) -> str:
    return shorten(data.decode(errors="replace"), keep)
