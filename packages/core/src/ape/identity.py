"""How a component says what its results depend on, so that old and new are never mixed.

APE compares a component's keys and its code by itself. For anything else, such as a file that it
reads, give it a method `identity(config)`. That returns a `digest`, or any value that JSON can
hold. For a checker, a model or a tool it must be a class method, since these are made later.
"""

import hashlib
from typing import Any

from ape import json

__all__ = ["Incidental", "digest", "finished_digest", "is_digest"]

_PREFIX = "sha256:"


class Incidental:
    """Marks a key of a `Section` that may change in a run: `keep: Annotated[bool, Incidental]`."""


def digest(*parts: Any) -> str:
    """A short digest of bytes and of values that JSON can hold. Line endings do not count."""
    data = b"".join(part if isinstance(part, bytes) else json.dumps(part) for part in parts)
    return finished_digest(hashlib.sha256(data.replace(b"\r\n", b"\n")))


def finished_digest(running: Any) -> str:
    """The same form for a `hashlib.sha256` object, which suits data too large for memory."""
    return f"{_PREFIX}{running.hexdigest()[:16]}"


def is_digest(value: Any) -> bool:
    """Whether a value of a saved identity is a digest."""
    return str(value).startswith(_PREFIX)
