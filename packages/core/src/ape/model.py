"""The interface of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from ape.config import Config
from ape.messages import Message
from ape.record import Usage

__all__ = ["MAX_REPLY", "Finish", "Model", "Reply", "Request"]

MAX_REPLY = 32_000_000
"""Bytes in one reply of a model."""

type Finish = Literal["stop", "length", "refusal"]
"""Why a reply ends where it does."""


class Request(Struct):
    """One call. `id` and `run` name the attempt that makes it."""

    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]] = ()
    """Each tool's `name`, `description` and `parameters`."""
    id: str = ""
    run: int = 0
    memo: dict[Any, Any] = {}
    """Lasts as long as the attempt, for a model to keep what it has converted."""
    recalled: int = 0
    """How many of the attempt's calls were answered from the journal, and so never came here."""
    arriving: bool = False
    """A model sets this once its reply has begun to come, which tells a slow one from a stall."""


class Reply(Struct, omit_defaults=True):
    """What a call gave."""

    message: Message
    finish: Finish = "stop"
    usage: Usage | None = None
    cost: float | None = None
    """Dollars, where the provider itself says."""


class Model:
    """Makes single calls. Retries, deadlines, caps and prices are the engine's business."""

    window: int | None = None
    """The context window in tokens, if the model knows it."""
    vendor: str | None = None
    """Whose price list applies. None guesses from the model's name; `""` means nobody's."""
    free: bool = False
    """Whether calls are known to cost nothing."""
    recorded: bool = False
    """Whether the answers were made earlier, so that asking again is no use."""
    note: str | None = None
    """Shown at the end of a run."""

    async def complete(self, request: Request) -> Reply:
        """Make one call, or raise one of the errors of `ape.provider`."""
        raise NotImplementedError

    async def aclose(self) -> None:
        """Release connections."""

    @classmethod
    def recorded_runs(cls, config: Config) -> Mapping[str, int] | None:
        """For recorded answers: how many there are, by the id of their row."""
        return None
