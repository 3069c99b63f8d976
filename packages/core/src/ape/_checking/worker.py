"""The inside of a checker process: grades submissions from one pipe and answers on another."""

import contextlib
import os
import pickle
import signal
import sys
import time
from collections.abc import Sequence
from types import SimpleNamespace
from typing import IO, Any, NamedTuple, NoReturn

from ape import json
from ape._base import environment
from ape._benchmark.adapter import Submission
from ape._benchmark.grader import Grader
from ape._plugins.folder import Folder
from ape._plugins.registry import installed
from ape.errors import InputError, Stopped, describe
from ape.hooks import Component, hookimpl
from ape.record import Verdict

_PR_SET_PDEATHSIG = 1


class Load(NamedTuple):
    """Asks for a checker to be made. The answer is None, or else a `Problem`."""

    number: int
    pickled: bytes | None
    """The config and the components registered by hand, unless the process has the grader."""
    sources: dict[str, bytes]


class Problem(NamedTuple):
    """Why a checker cannot be made."""

    text: str
    stops_the_run: bool = False


type Batch = list[tuple[int, Submission]]
"""Each submission comes with its grader's number, and is answered by a `Graded`."""

type Graded = tuple[Verdict | str, float]
"""A verdict or else the reason to stop the run, and the seconds that the process took."""


def frame(data: bytes) -> bytes:
    """Bytes as they go to the process: after their length."""
    return len(data).to_bytes(8) + data


def serve(inherited: Sequence[Grader], source: IO[bytes], sink: IO[bytes], parent: int) -> NoReturn:
    """Answer each `Load` and `Batch`, in lines of JSON, until the pipe closes."""

    def send(answer: Problem | Graded | None) -> None:
        sys.stdout.flush()
        sink.write(json.dumps(answer) + b"\n")
        sink.flush()

    try:
        _detach(parent)
        if sys.platform != "win32":  # a child that kept the pipe would hide this process's death
            os.register_at_fork(after_in_child=lambda: os.dup2(0, sink.fileno()))
        checkers = _Checkers(inherited)
        while message := _receive(source):
            if isinstance(message, Load):
                send(checkers.load(message))
            else:
                for number, submission in message:
                    send(checkers.grade(number, submission))
    finally:
        os._exit(1)


def main() -> NoReturn:
    """Serve on standard input and output, as a newly started process."""
    source = os.fdopen(os.dup(0), "rb")
    sink = os.fdopen(os.dup(1), "wb")
    sys.path[:], parent = _receive(source)
    serve((), source, sink, parent)


class _Checkers:
    def __init__(self, inherited: Sequence[Grader]) -> None:
        self._graders = dict(enumerate(inherited))
        self._checkers: dict[int, Any] = {}

    def load(self, message: Load) -> Problem | None:
        try:
            if message.pickled:
                self._graders[message.number] = _load_anew(message.pickled, message.sources)
            grader = self._graders[message.number]
            environment.lend(grader.config.dotenv)
            self._checkers[message.number] = grader.make_checker()
        except Stopped as error:
            return Problem(str(error), stops_the_run=True)
        except Exception as error:
            return Problem(describe(error))
        return None

    def grade(self, number: int, submission: Submission) -> Graded:
        began = time.perf_counter()
        outcome: Verdict | str
        try:
            outcome = self._graders[number].grade(self._checkers[number], submission)
        except Stopped as error:
            outcome = str(error)
        return outcome, time.perf_counter() - began


def _load_anew(pickled: bytes, sources: dict[str, bytes]) -> Grader:
    config, by_hand = pickle.loads(pickled)
    for kind, component in by_hand:
        if component.name not in installed().names(kind):
            installed().register(_offering(kind, component), f"{kind} {component.name}")
    grader = Grader(config, Folder(config.folder))
    if grader.sources != sources:
        raise InputError("The checker's code was changed during the run.")
    return grader


def _offering(kind: str, component: Component) -> object:
    return SimpleNamespace(**{f"ape_{kind}": hookimpl(lambda: [component])})


def _receive(source: IO[bytes]) -> Any:
    size = int.from_bytes(source.read(8))
    return pickle.loads(source.read(size)) if size else None


def _detach(parent: int) -> None:
    """Leave the terminal's input and output to the run, and die when the run does."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = open(2, "w", errors="backslashreplace", closefd=False)  # noqa: SIM115
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
