"""Keeps a library from importing an optional part that APE never uses."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def as_if_missing(name: str) -> Iterator[None]:
    """Inside, importing this module fails, unless it has been imported already."""
    hidden = sys.modules.setdefault(name, None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[name]
