"""A schema without Python: from `[data] fields`, or from the columns of the data."""

import keyword
import re
from datetime import date
from operator import attrgetter
from typing import Any

from pydantic import Field, create_model

from ape.config import Config
from ape.data import DataModel, column_key
from ape.errors import InputError
from ape.plugins import Folder, read_rows
from ape.text import suggest

_TYPES = {kind.__name__: kind for kind in (str, int, float, bool, list, dict, date)} | {"any": Any}


def columns(config: Config, folder: Folder) -> type[DataModel]:
    """Declared fields have their types. Columns are taken as they are: text, if from a table."""
    fields: dict[str, Any] = {}
    kinds = config.data.fields or _found(config, folder)
    names = {column: column for column in kinds if _field_name(column) == column}
    for column, kind in kinds.items():
        base = kind.removesuffix("?")
        if base not in _TYPES:
            raise InputError(
                f"[data] fields: {column} has the unknown type {kind!r}. {suggest(base, _TYPES)}"
            )
        optional = kind.endswith("?")
        annotation: Any = _TYPES[base] | None if optional and base != "any" else _TYPES[base]
        if (name := names.get(column)) is None:
            name = _field_name(column)
            while name in names.values():
                name += "_"
            names[column] = name
        fields[name] = (annotation, Field(None if optional else ..., alias=column))
    row: type[DataModel] = create_model("Row", __base__=DataModel, **fields)
    for column, name in names.items():
        if column not in fields and not hasattr(row, column):  # so that `data.answerKey` works too
            setattr(row, column, property(attrgetter(name)))
    return row


def _found(config: Config, folder: Folder) -> dict[str, str]:
    """The first row's columns are required. Those that only later rows have are optional."""
    found: dict[str, str] = {}
    keys = set()
    not_text: set[str] = set()
    for number, (_, cells) in enumerate(read_rows(config, folder, None)):
        not_text.update(column_key(c) for c, cell in cells.items() if type(cell) is not str)
        for column in [column for column in cells if column not in found]:
            if not number or column_key(column) not in keys:
                found[column] = "any?" if number else "any"
                keys.add(column_key(column))
    if not found:
        raise InputError(f"{config.data.path} has no rows.")
    return {
        column: "str" if kind == "any" and column_key(column) not in not_text else kind
        for column, kind in found.items()
    }


def _field_name(column: str) -> str:
    name = re.sub(r"\W", "_", column_key(column)).strip("_")
    usable = name.isidentifier() and not keyword.iskeyword(name) and not hasattr(DataModel, name)
    return name if usable else f"column_{name}"
