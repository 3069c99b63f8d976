"""How many calls one provider gets at once: halved under a rate limit, and regained after."""

import asyncio
from collections import deque


class Gate:
    """A semaphore whose size follows the provider's replies."""

    def __init__(self, most: int) -> None:
        self.limit = self._most = float(most)
        self.inside = 0
        self.cuts = self.served = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> None:
        if not self._waiting and self.inside + 1 <= self.limit:
            self.inside += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._let_in()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self.inside -= 1
        self._let_in()

    def widen(self) -> None:
        """After a success: about a tenth more for each round of calls."""
        self.served += 1
        if self.limit < self._most:
            self.limit = min(self._most, self.limit + max(0.1, 0.5 / self.limit))

    def narrow(self, cuts_at_entry: int) -> None:
        """After a rate limit. Calls that went out together count as one signal."""
        if cuts_at_entry == self.cuts:
            self.cuts += 1
            self.limit = max(1.0, self.limit / 2)

    def _let_in(self) -> None:
        while self._waiting and self.inside + 1 <= self.limit:
            turn = self._waiting.popleft()
            if not turn.done():
                self.inside += 1
                turn.set_result(None)
