"""What decides one problem's verdict, so that other problems can come and go around it."""

import hashlib
import inspect
import io
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ape.identity import code_of, digest

# Problems share helpers. No entry goes stale, since each load of a file makes new objects.
_code_of: Callable[[Any], str | None] = lru_cache(256)(code_of)


def identity_of(function: Callable[..., Any]) -> str | None:
    """A digest of a function's code and of the values that it holds, if both can be told.

    A function that a factory or a loop made has its right answer in a value, and not in its code.
    """
    try:
        return _code_of(function) and digest(_described(function, set()))
    except Exception:  # a value's own code decides how it refuses to be pickled
        return None


def _described(value: Any, enclosing: set[int]) -> str:
    stream = io.BytesIO()
    _Describer(stream, enclosing).dump(value)
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _Describer(pickle.Pickler):
    """Writes the same bytes for the same value in every process. They are never loaded."""

    def __init__(self, stream: io.BytesIO, enclosing: set[int]) -> None:
        super().__init__(stream, protocol=4)
        self.fast = True  # or the bytes would tell which equal values are one object
        self._enclosing = enclosing

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, set | frozenset):
            return repr(sorted(_described(item, self._enclosing) for item in value))
        if inspect.isclass(value):
            return _code_of(value) or value.__qualname__
        if not inspect.isfunction(value):
            return None
        if id(value) in self._enclosing:
            return "itself"
        code = _code_of(value)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        held = [cells, value.__defaults__, value.__kwdefaults__]
        return f"{code or value.__qualname__} {_described(held, self._enclosing | {id(value)})}"
