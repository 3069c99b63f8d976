"""Makes use of a provider's prompt cache: marks what will be sent again, and warms it once."""

import asyncio
import contextlib
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Sequence

from msgspec.structs import replace

from ape import json
from ape._calls.call import Answered
from ape._calls.reuse import SECONDS_KEPT, Chances, Reuse
from ape._calls.shared_starts import BYTES_AN_IMAGE, Start, size_of, starts_of
from ape.messages import Mark, Message
from ape.model import Cache, Phase, Request

type Send = Callable[[], Awaitable[Answered]]

_BYTES_A_TOKEN = 3
_MOST_MARKS = 4
_MARKS_OF_A_LOOP = 2
_LEAST_GAIN = 1000
"""Bytes that a longer start must add to a shorter one, to be worth a mark of its own."""
_LONGEST_WAIT = 20


class PromptCache:
    """One model's. Nothing is marked unless another call is known, or likely, to read it."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.takes_marks = cache.takes_marks
        self._least = cache.least_tokens * _BYTES_A_TOKEN
        self._reuse = Reuse()
        self._loops = Chances()
        self._warming = Warming()
        self._usual_tools: bytes | None = None

    def expect(self, prompt: Sequence[Message], id: str, run: int) -> None:
        """Note the prompt of an attempt that is yet to begin."""
        self._reuse.expect(starts_of(prompt), (id, run))

    def bears_on(self, request: Request) -> bool:
        """Whether `call` could do anything for this request. For most short ones it could not."""
        if request.verbatim or not request.messages:  # it has its own marks, or wants likelihoods
            return False
        if self.takes_marks:
            return True
        if request.messages[-1].role == "tool":
            return False
        return bool(request.tools) or self._is_long(request.messages, 0)

    async def call(self, request: Request, send: Send) -> Answered:
        """Mark the request, and send it in its turn. The reply records how the prompt was split."""
        self._reuse.begin((request.id, request.run))
        shared: list[Start] = []
        if (marks := earlier_marks(request)) is None:
            shared = await self._shared_starts(request)
            marks = tuple(start.mark for start in shared)
        if not self.takes_marks:
            return await self._in_turn(request, shared, send)
        replies = [at for at, m in enumerate(request.messages) if m.cache_marks is not None]
        every = dict.fromkeys([*marks, *self._marks_of_loop(request, replies)])
        request.marks = tuple(sorted([*every][:_MOST_MARKS]))
        answered = await self._in_turn(request, shared, send)
        reply = answered.reply
        if request.tools:
            self._loops.reached[len(replies)] += 1
            if reply.message.tool_calls:
                self._loops.went_on[len(replies)] += 1
        reply.message = replace(reply.message, cache_marks=marks)
        return answered

    async def _shared_starts(self, request: Request) -> list[Start]:
        if not (starts := self._starts_of(request)):
            return []
        found = await self._reuse.send(starts)
        worthy = (start for start, is_due in found if is_due or self._warming.has(start))
        return self._best(worthy, request)

    def _starts_of(self, request: Request) -> list[Start]:
        """None for a prompt that is too short to be cached."""
        tools = json.dumps(request.tools)
        if not self._is_long(request.messages, len(tools)):
            return []
        # Tools are cached before the prompt. Attempts to come are taken to have the first one's.
        self._usual_tools = self._usual_tools or tools
        head_key = 0 if tools == self._usual_tools else hash(tools)
        return starts_of(request.messages, len(tools), head_key)

    def _is_long(self, messages: Sequence[Message], tools_size: int) -> bool:
        size = tools_size
        for message in messages:
            size += size_of(message.content) + BYTES_AN_IMAGE * len(message.images)
        return size >= self._least

    def _best(self, starts: Iterable[Start], request: Request) -> list[Start]:
        """As many as may be marked: those that most prompts share, and the longest."""
        best: list[Start] = []
        for start in starts:
            if start.size >= (best[-1].size + _LEAST_GAIN if best else self._least):
                best.append(start)
        most = _MOST_MARKS - _MARKS_OF_A_LOOP if request.tools else _MOST_MARKS
        del best[most - 1 : -1]
        return best

    def _marks_of_loop(self, request: Request, replies: list[int]) -> list[Mark]:
        """The end of this step's request, to write it, and of the last one, to read it."""
        if not request.tools:
            return []
        now = time.monotonic()
        last_step = request.memo.get(self, now)
        request.memo[self] = now
        if now - last_step > SECONDS_KEPT:  # its steps take longer than the cache keeps them
            return []
        step = len(replies)
        ends = [len(request.messages) - 1] if self._loops.pays(step) else []
        if replies and replies[-1] and self._loops.pays(step - 1):
            ends.append(replies[-1] - 1)
        return [(at, len(request.messages[at].content)) for at in ends]

    async def _in_turn(self, request: Request, shared: list[Start], send: Send) -> Answered:
        if not shared:
            return await send()
        cached = asyncio.Event()
        tell = request.on_phase

        def on_phase(phase: Phase) -> None:
            asyncio.get_running_loop().call_later(self._cache.seconds_to_write, cached.set)
            if tell:
                tell(phase)

        request.on_phase = on_phase
        try:
            await self._warming.turn(shared, cached)
            return await send()
        finally:
            cached.set()


def earlier_marks(request: Request) -> tuple[Mark, ...] | None:
    """A prompt stays split as it first was, or neither the cache nor a signature would match."""
    for message in reversed(request.messages):
        if message.cache_marks is not None:
            return message.cache_marks
    return () if request.messages[-1].role == "tool" else None


class Warming:
    """The first call with a shared start goes alone, and the others wait until it is cached."""

    def __init__(self) -> None:
        self._starts: OrderedDict[int, tuple[asyncio.Event, float]] = OrderedDict()

    def has(self, start: Start) -> bool:
        """Whether it is in the cache, or on its way there."""
        self._forget_the_old()
        return start.key in self._starts

    async def turn(self, starts: Sequence[Start], cached: asyncio.Event) -> None:
        """Wait for the starts that others warm. `cached` is to be set for the rest."""
        self._forget_the_old()
        theirs = []
        for start in starts:
            event, _ = self._starts.pop(start.key, (cached, 0))
            self._starts[start.key] = event, time.monotonic()
            if event is not cached and not event.is_set():
                theirs.append(event)
        if theirs:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_WAIT):
                    for event in theirs:
                        await event.wait()

    def _forget_the_old(self) -> None:
        oldest_kept = time.monotonic() - SECONDS_KEPT
        while self._starts and next(iter(self._starts.values()))[1] < oldest_kept:
            self._starts.popitem(last=False)
