"""The JSON objects in a trace: on lines, in an array or alone, and perhaps cut off."""

import codecs
import re
from contextlib import suppress
from json import JSONDecodeError, JSONDecoder
from typing import Any

import msgspec

from ape import json

_decode_lines = msgspec.json.Decoder().decode_lines
_BETWEEN = re.compile(r"[\s,]*")
_ATIF_STEPS = re.compile(r'\{.{0,2000}?"ATIF-v.*?"steps"\s*:\s*\[', re.S)


def events_in(data: bytes) -> tuple[list[dict[str, Any]], bool]:
    """The objects, and whether the end is cut off. Damage before the end is a ValueError."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        values = _decode_lines(data)
        cut = False
    except (ValueError, RecursionError):
        values, cut = _salvage(data.decode(errors="replace").strip())
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    return [value for value in values if isinstance(value, dict)], cut


def _salvage(text: str) -> tuple[list[Any], bool]:
    with suppress(ValueError):
        return [json.loads(text)], False
    if re.match(r"\[\s*\{", text):
        return _items(text, 1), True
    if steps := _ATIF_STEPS.match(text):
        return [json.loads(steps[0] + "]}") | {"steps": _items(text, steps.end())}], True
    values = []
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("{"):  # other lines are what the program wrote to stderr
            try:
                values.append(json.loads(line))
            except ValueError as error:
                if any(later.startswith("{") for later in lines[number:]):
                    raise ValueError(f"line {number} is not JSON ({error})") from None
                return values, True
    return values, False


def _items(text: str, position: int) -> list[Any]:
    """The whole items of an array that may have no end."""
    items = list[Any]()
    decode = JSONDecoder().raw_decode
    while True:
        position = _BETWEEN.match(text, position).end()  # type: ignore[union-attr]
        try:
            item, position = decode(text, position)
        except JSONDecodeError as error:
            # Where the text simply stops, the parser gets as far as its last word or string.
            stops = error.msg.startswith("Unterminated") or len(text) - error.pos < 12
            if not stops and not text.startswith("]", position):
                raise ValueError(f"line {error.lineno} is not JSON ({error.msg})") from None
            return items
        items.append(json.plain(item))
