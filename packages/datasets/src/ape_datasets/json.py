"""Reads a JSON list of objects."""

import re
from collections.abc import Iterator
from pathlib import Path

from ape import json
from ape.config import Config
from ape.data import keys_for
from ape.errors import InputError
from ape.plugins import Folder
from ape.text import suggest
from ape_datasets.source import Lines, Schema, check_size, read_other

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def read_json(
    path: Path, encoding: str, config: Config, folder: Folder, schema: Schema, rows: str = ""
) -> Lines:
    """The objects of a list, which is the whole file or its key `rows`."""
    check_size(path.stat().st_size, str(path))
    text = path.read_text(encoding).removeprefix("\ufeff")
    try:
        value = json.loads(text)
    except ValueError as error:
        if str(error).startswith("Extra data") and re.match(r"\s*\{.*\}[ \t]*\n", text):
            yield from read_other(config, folder, schema, path=str(path), format="jsonl")
            return
        raise InputError(f"{path} is not JSON: {error}.") from None
    key = _key_of_rows(path, value, rows) if isinstance(value, dict) else None
    items = value if key is None else value[key]
    if not isinstance(items, list):
        raise InputError(f"{path} is not a JSON list of objects.")
    spell = keys_for(schema)
    lines = _lines(text, key)
    for number, cells in enumerate(items, 1):
        if not isinstance(cells, dict):
            raise InputError(f"{path}: item {number} of the list is not a JSON object.")
        yield next(lines, number), dict(zip(spell(tuple(cells)), cells.values(), strict=True))


def _key_of_rows(path: Path, value: dict[str, object], named: str) -> str:
    lists = [k for k, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if named in lists or (not named and len(lists) == 1):
        return named or lists[0]
    raise InputError(
        f"{path} holds an object, so [data] rows must name its list of rows. "
        + suggest(named, lists)
    )


def _lines(text: str, key: str | None) -> Iterator[int]:
    """The line on which each row starts, which the parser does not tell."""
    depth = 0
    line = 1
    counted = 0
    inside = key is None
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token[0] == '"':
            if key is not None and depth == 1:
                inside = json.loads(token) == key
            continue
        depth += 1 if token in "[{" else -1
        if token == "{" and inside and depth == (2 if key is None else 3):
            line = line + text.count("\n", counted, found.start())
            counted = found.start()
            yield line
