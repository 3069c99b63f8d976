"""Gates, which let only so many in at once, and the one that holds calls to a fixed number."""

import asyncio
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from operator import attrgetter

from ape._base.uptime import Uptime
from ape.model import Request
from ape.provider import RateLimited


class Gate:
    """A semaphore whose size can change. Those who enter by a `share` are served fairly."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.inside = 0
        self.is_soft = False
        """Whether a share with no place gets one past the limit, while others hold several."""
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._shares: dict[Hashable, Share] = {}
        self._expected: list[Hashable] = []

    async def enter(self) -> None:
        if not self._waiting and self.inside + 1 <= self.limit:
            self.inside += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._let_in()
        await _until(turn, self)

    def leave(self) -> None:
        self.inside -= 1
        self._let_in()

    def resize(self, limit: float) -> None:
        self.limit = limit
        self._let_in()

    def share(self, owner: Hashable) -> "Gate | Share":
        """The way in for one of several owners, such as a model. For None, the gate itself."""
        return self._shares.setdefault(owner, Share(self)) if owner else self

    @contextmanager
    def expecting(self, owner: Hashable) -> Iterator[None]:
        """Keep a place for this owner's share whenever it has none, lest others never leave."""
        self._expected.append(owner)
        try:
            yield
        finally:
            self._expected.remove(owner)
            self._let_in()

    def _let_in(self) -> None:
        while self._waiting and self.inside + 1 <= self.limit:
            turn = self._waiting.popleft()
            if not turn.done():
                self.inside += 1
                turn.set_result(None)
        while self._shares and (share := self._neediest()) and self._has_room_for(share):
            turn = share.waiting.popleft()
            if not turn.done():
                self.inside += 1
                share.inside += 1
                turn.set_result(None)

    def _has_room_for(self, share: "Share") -> bool:
        free = self.limit - self.inside
        if self.is_soft:
            is_shut_out = not share.inside and self.inside > len(self._shares)
            return free >= 1 or is_shut_out
        kept = self._places_kept() if share.inside else 0
        return free - kept >= 1

    def _places_kept(self) -> int:
        shares = self._shares.items()
        return sum(not share.inside and owner in self._expected for owner, share in shares)

    def _neediest(self) -> "Share | None":
        wanting = (share for share in self._shares.values() if share.waiting)
        return min(wanting, key=attrgetter("inside"), default=None)


class Share:
    """A free place goes to the share that has the fewest, so a slow one cannot fill the gate."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.inside = 0
        self.waiting: deque[asyncio.Future[None]] = deque()

    @property
    def limit(self) -> float:
        return self._gate.limit

    async def enter(self) -> None:
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        self.waiting.append(turn)
        loop.call_soon(self._gate._let_in)  # by then, all who come at the same moment are in line
        await _until(turn, self)

    def leave(self) -> None:
        self.inside -= 1
        self._gate.leave()


async def _until(turn: asyncio.Future[None], way_in: Gate | Share) -> None:
    try:
        await turn
    except asyncio.CancelledError:
        if not turn.cancelled():
            way_in.leave()
        raise


class Flight:
    """One try of a call, from its sending. Leaving it tells its gate how it went."""

    __slots__ = ("_gate", "mark", "sent")

    def __init__(self, gate: "CallGate", mark: int) -> None:
        self._gate = gate
        self.mark = mark
        """Its gate's own note of when it went out."""
        self.sent = gate.uptime.now()

    def seconds(self) -> float:
        """The time that counts against a limit."""
        return self._gate.uptime.now() - self.sent

    def first_look(self, limit: float) -> float:
        """The uptime from which `seconds` is to be asked at each beat."""
        return self.sent + limit

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._gate.land(self, error)


class CallGate(Gate):
    """At most so many calls to one model: halved under a rate limit, and regained after."""

    def __init__(self, most: int, uptime: Uptime) -> None:
        super().__init__(most)
        self.uptime = uptime
        self.served = 0
        self._most = most
        self._cuts = 0

    def send(self, request: Request) -> Flight:
        """Call from inside the gate, just as the request goes out."""
        return Flight(self, self._cuts)

    def land(self, flight: Flight, error: BaseException | None) -> None:
        if error is None:
            self.served += 1
            if self.limit < self._most:  # about a tenth more for each round of calls
                self.limit = min(self._most, self.limit + max(0.1, 0.5 / self.limit))
        elif isinstance(error, RateLimited) and flight.mark == self._cuts:
            self._cuts += 1  # calls that went out together count as one signal
            self.limit = max(1.0, self.limit / 2)
