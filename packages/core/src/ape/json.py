"""JSON that keeps integers exact and is valid for every reader. All JSON passes through here."""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec

from ape.text import valid_text

__all__ = ["MAX_NESTING", "dumps", "loads", "plain", "pretty"]

MAX_NESTING = 100
"""Levels in a JSON value or a template."""

_LONGEST_INTEGER = 14_000  # bits: Python converts no more than 4,300 digits
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"


def loads(text: str | bytes) -> Any:
    """Parse JSON, or raise ValueError."""
    try:
        try:
            value = _decode(text)
        except (msgspec.DecodeError, UnicodeError):
            # The standard parser also takes NaN and lone surrogates, and words errors better.
            value = json.loads(text)
            _check_nesting(value)
            return plain(value)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if len(text) > 2 * MAX_NESTING and _opening_brackets(text) > MAX_NESTING:
        _check_nesting(value)
    return value


def dumps(value: Any) -> bytes:
    """Write any value as JSON, on one line."""
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError):
        return _encode(plain(value))


def pretty(value: Any) -> str:
    """Indented JSON, for files that people read."""
    return msgspec.json.format(dumps(value), indent=2).decode() + "\n"


def plain(value: Any, depth: int = MAX_NESTING, within: tuple[Any, ...] = ()) -> Any:
    """The nearest value made of JSON's own types. An infinity stays, and is written as null."""
    kind = type(value)
    if kind is str:
        return valid_text(value)
    if kind is int:
        return value if value.bit_length() < _LONGEST_INTEGER else hex(value)
    if value is None or kind is bool:
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if depth <= 0:
        return f"[{_TOO_DEEP}]"
    for outer in within:
        if outer is value:
            return "[refers to itself]"
    within += (value,)
    if kind is dict or isinstance(value, Mapping):
        return {_as_key(key): plain(item, depth - 1, within) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth - 1, within) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, depth - 1) for item in value), key=repr)
    return plain(_unwrap(value), depth - 1, within)


def _as_key(key: Any) -> str:
    return key if type(key) is str and key.isascii() else str(plain(key, 1))


def _unwrap(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    try:
        for method in ("model_dump", "tolist"):  # pydantic and NumPy
            if hasattr(value, method):
                return getattr(value, method)()
        return msgspec.to_builtins(value, enc_hook=str)
    except Exception:
        return f"<{type(value).__name__}>"


def _opening_brackets(text: str | bytes) -> int:
    if isinstance(text, str):
        return text.count("[") + text.count("{")
    return text.count(b"[") + text.count(b"{")


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [item for item in level if type(item) is dict or type(item) is list]
        if not level:
            return
        level = [x for item in level for x in (item.values() if type(item) is dict else item)]
    raise ValueError(_TOO_DEEP)
