"""Tells the time that a server works on a call from the time that our other calls cost it."""

import math
from bisect import bisect_left
from collections import OrderedDict, deque

from ape._calls.gate import CallGate, Flight
from ape._calls.width import START, Round, Width
from ape.model import Request

_CLOSE_PAIRS = 2
_TOGETHER = 0.1
"""Calls sent within this share of the quickest reply's time may reach the server in any order."""
_STUCK = 20
"""A call that has seen the whole line answered so many times over is in no queue."""
_MOST_TIMEOUTS_IN_LINE = 3
"""After so many in a row the server has stalled, and the calls behind them wait no longer."""


class QueuedFlight(Flight):
    """Its mark is how many calls had left the server when it was sent."""

    __slots__ = ("_line", "began", "in_flight", "request", "round", "streamed", "took")

    def __init__(self, gate: CallGate, line: "Line", request: Request, in_flight: int) -> None:
        super().__init__(gate, line.left)
        self._line = line
        self.request = request
        self.in_flight = in_flight
        """How many were, with it, when it was sent."""
        self.round: Round | None = None
        self.began: float | None = None
        """By when the server had begun on it, once that is known."""
        self.streamed = False
        """Whether its reply was seen to arrive over time."""
        self.took: float | None = None

    def seconds(self) -> float:
        if self.took is not None:
            return self.took
        self.streamed = self.request.phase is not None
        seconds = self._line.time_of(self, self._gate.uptime.now())
        # Or a reply that is too slow would take all those behind it over the limit too.
        return seconds / 2 if self._line.may_be_waiting(self) else seconds

    def first_look(self, limit: float) -> float:
        return self.sent  # it is by being asked that it learns when its reply began


class Line:
    """The calls that may be waiting in a server's queue. A doubt goes in the model's favour.

    No server says when it begins on a call, but it begins when another leaves. So each call that
    leaves starts the clock anew for those that are not known to have begun. A call has begun once
    its reply is arriving. Where replies do not stream, it has once so few are ahead of it that one
    reply has been seen to overtake as many.
    """

    def __init__(self, width: Width) -> None:
        self.left = 0
        self._width = width
        self._moved = -math.inf
        self._flights: OrderedDict[QueuedFlight, None] = OrderedDict()
        self._sent: list[float] = []
        """When each of them was sent, in order."""
        self._waiting: deque[QueuedFlight] = deque()
        self._slots = 1
        self._quickest = math.inf
        self._least_gaps = [math.inf] * _CLOSE_PAIRS
        self._is_out_of_order = False
        self._last_took = 0.0
        self._timeouts = 0

    def join(self, flight: QueuedFlight) -> None:
        self._flights[flight] = None
        self._sent.append(flight.sent)
        self._waiting.append(flight)

    def time_of(self, flight: QueuedFlight, now: float) -> float:
        """The seconds that count so far."""
        if flight.began is None and flight.request.phase:
            # A server may have gone on with a call that was given up.
            flight.began = now if self._timeouts else self._moved
        whole = now - flight.sent
        seconds = min(whole, now - (self._moved if flight.began is None else flight.began))
        # A server that works on many calls at once is slower on each.
        width = self._width
        return min(seconds, whole / width.slowdown) if width.seen_side_by_side else seconds

    def may_be_waiting(self, flight: QueuedFlight) -> bool:
        """Whether other calls may have all the slots."""
        return flight.began is None and flight.sent >= self._room_until()

    def answer(self, flight: QueuedFlight, now: float) -> None:
        whole = now - flight.sent
        self._quickest = min(self._quickest, whole)
        self._look_for_slots(flight, gap=now - self._moved)
        self._find_begun(answered=flight)
        took = min(whole, max(self.time_of(flight, now), self._least_time(whole, now)))
        flight.took = self._last_took = took
        self._leave(flight)
        self._timeouts = 0
        self._move(now)

    def fail(self, flight: QueuedFlight, now: float, *, held_a_slot: bool) -> None:
        flight.took = self.time_of(flight, now)
        self._leave(flight)
        if held_a_slot and self._timeouts < _MOST_TIMEOUTS_IN_LINE:
            self._timeouts += 1
            self._move(now)

    def _least_time(self, whole: float, now: float) -> float:
        """Replies of equal length overtake none, even on a server that has no queue."""
        if whole < 1.1 * self._quickest:
            return whole
        if self._width.seen_side_by_side:
            return self._quickest
        came_with_the_last = now - self._moved < self._quickest / 50
        return self._last_took if came_with_the_last else 0

    def _look_for_slots(self, answered: QueuedFlight, gap: float) -> None:
        """One slot may let a call jump its queue, but its replies come a whole reply apart."""
        width = self._width
        if gap < self._least_gaps[-1] and not self._timeouts:
            self._least_gaps = sorted([*self._least_gaps[:-1], gap])
        if next(iter(self._flights)).mark < answered.mark:
            self._is_out_of_order = True
            took_a_freed_slot = answered.mark == self.left
            width.seen_overtaking |= not took_a_freed_slot
        came_close = self._least_gaps[-1] < self._quickest / 4
        width.seen_side_by_side = self._is_out_of_order and came_close

    def _find_begun(self, answered: QueuedFlight) -> None:
        # A server may let calls jump its queue, so their order is evidence only for want of better.
        begun_until = -math.inf if answered.streamed else self._begun_by_order(answered)
        while self._waiting:
            first = self._waiting[0]
            is_stuck = self.left - first.mark > _STUCK * max(first.in_flight, START)
            is_known = first.request.phase or first.took is not None
            if not (is_known or is_stuck or first.sent < begun_until):
                break
            self._waiting.popleft()
            first.began = self._moved if first.began is None else first.began

    def _begun_by_order(self, answered: QueuedFlight) -> float:
        """If the server takes calls in turn, it has begun on those sent before this time."""
        if not self._width.seen_side_by_side:
            return -math.inf
        if answered.mark < self.left:  # or else it may have jumped into a slot that came free
            overtaken = bisect_left(self._sent, answered.sent - self._quickest * _TOGETHER)
            self._slots = max(self._slots, overtaken + 1)
        self._slots = min(self._slots, self._width.unqueued)
        return self._room_until()

    def _room_until(self) -> float:
        """The known slots are enough for the calls that were sent before this time."""
        if len(self._sent) <= self._slots:
            return math.inf
        return self._sent[self._slots] - self._quickest * _TOGETHER

    def _leave(self, flight: QueuedFlight) -> None:
        del self._flights[flight]
        del self._sent[bisect_left(self._sent, flight.sent)]

    def _move(self, now: float) -> None:
        self.left += 1
        self._moved = now
