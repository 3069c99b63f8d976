"""How a component says what its results depend on, so that old and new are never mixed.

APE compares a component's keys and its code by itself. For anything else, such as a file that it
reads, give it a method `identity(config)`. That returns a `digest`, or any value that JSON can
hold. For a checker, a model or a tool it must be a class method, since these are made later.
"""

import hashlib
import re
from typing import Any

from ape import json
from ape._base.own_code import code_used_by

__all__ = [
    "ByRow",
    "Incidental",
    "code_of",
    "digest",
    "finished_digest",
    "is_digest",
    "without_port",
]

_PREFIX = "sha256:"
_ADDRESS = re.compile(r"^\w+://(?:[^/]*@)?(\[.*?\]|[^:/?]*)(?::\d+)?([^?]*?)(?:/v1)?/*(?:\?.*)?$")


class Incidental:
    """Marks a key of a `Section` that may change in a run: `keep: Annotated[bool, Incidental]`."""


class ByRow(dict[str, Any]):
    """A checker's identity for each row, by the row's id, so that rows can be added to a run.

    It stands in for the digests of the benchmark's own modules, so it must cover their code.
    """


def code_of(thing: Any) -> str | None:
    """A digest of a function or class, with all of its author's own code that it uses.

    It is None for code of an installed library, and for code that is in no file.
    """
    pieces = code_used_by(thing)
    return digest(b"\0".join(pieces)) if pieces else None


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


def without_port(address: str) -> str:
    """A server's host and path. A local server comes back on another port."""
    return _ADDRESS.sub(r"\1\2", address)
