"""Middleware wraps a model call, a tool call or the parsing of the answer."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from ape.attempt import Attempt
from ape.config import Section
from ape.messages import Message, ToolCall
from ape.model import Reply
from ape.record import Verdict

__all__ = ["Middleware", "NextModelCall", "NextParse", "NextToolCall"]

type NextModelCall = Callable[[Attempt], Awaitable[Reply]]
"""Sends `attempt.messages`."""

type NextToolCall = Callable[[Attempt, ToolCall], Awaitable[Message]]
"""Runs the tool."""

type NextParse = Callable[[Attempt], Awaitable[Verdict]]
"""Grades `attempt.answer`."""


class Middleware:
    """Override any of the methods. One instance serves all attempts: use `attempt.state`."""

    settings_class: ClassVar[type[Section] | None] = None
    """Its keys, if they may also stand in `[solver]`. The constructor gets them as `settings`."""

    async def model_call(self, proceed: NextModelCall, attempt: Attempt) -> Reply:
        """`proceed` sends `attempt.messages`, which you may change first."""
        return await proceed(attempt)

    async def tool_call(self, proceed: NextToolCall, attempt: Attempt, call: ToolCall) -> Message:
        """`proceed` runs the tool. What you return is what the model sees."""
        return await proceed(attempt, call)

    async def parse(self, proceed: NextParse, attempt: Attempt) -> Verdict:
        """`proceed` grades `attempt.answer`, or raises `Unparsed` if the adapter rejects it."""
        return await proceed(attempt)
