"""Time that passes only while the event loop can run, so that no limit counts a suspension."""

import asyncio
import contextvars
import math
import time
from collections.abc import Callable

_BEAT_SECONDS = 0.05
_LONGEST_GAP = 0.25


class Uptime:
    """A beat on the loop shows it to be running. A gap between two beats is left out.

    It also drives `Deadline` and `Later`, which costs far less than a timer for each.
    """

    def __init__(self) -> None:
        self._seen = time.monotonic()
        self._lost = 0.0
        self._beat: asyncio.TimerHandle | None = None
        self._on_beat: set[Deadline | Later] = set()

    def start(self) -> None:
        """Beat until `stop`."""
        self._beat = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self.start)
        self._look_at_those_due()

    def stop(self) -> None:
        if self._beat:
            self._beat.cancel()

    def now(self) -> float:
        """Seconds since some fixed moment."""
        now = time.monotonic()
        if now - self._seen > _LONGEST_GAP:
            self._lost += now - self._seen - _BEAT_SECONDS
        self._seen = now
        return now - self._lost

    def _look_at_those_due(self) -> None:
        now = self.now()
        for waiting in [one for one in self._on_beat if one._due <= now]:
            waiting._look()


class Deadline:
    """Like `asyncio.timeout`, but ends the work inside at the first beat with no time `left`.

    That is not asked before the uptime `first_look`.
    """

    def __init__(
        self, uptime: Uptime, left: Callable[[], float], first_look: float = -math.inf
    ) -> None:
        self._uptime = uptime
        self._left = left
        self._due = first_look
        self.expired = False

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task
        self._task = task
        self._cancels_before = task.cancelling()
        self._uptime._on_beat.add(self)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._uptime._on_beat.discard(self)
        only_ours = self.expired and self._task.uncancel() <= self._cancels_before
        if only_ours and kind is asyncio.CancelledError:
            raise TimeoutError

    def _look(self) -> None:
        if not self.expired and self._left() <= 0:
            self.expired = True
            self._task.cancel()


class Later:
    """Like `loop.call_later`, but makes its call at the first beat after that time."""

    def __init__(self, uptime: Uptime, seconds: float, call: Callable[[], None]) -> None:
        self._uptime = uptime
        self._due = uptime.now() + seconds
        self._call = call
        self._context = contextvars.copy_context()
        uptime._on_beat.add(self)

    def cancel(self) -> bool:
        """Gives whether the call was still to be made."""
        was_waiting = self in self._uptime._on_beat
        self._uptime._on_beat.discard(self)
        return was_waiting

    def _look(self) -> None:
        if self.cancel():
            self._context.run(self._call)
