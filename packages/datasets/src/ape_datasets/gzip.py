"""Reads a compressed file, in the format that the rest of its name gives."""

import gzip
import tempfile
from pathlib import Path
from typing import Any

from ape.config import Config
from ape.errors import InputError
from ape.plugins import Folder
from ape_datasets.source import Lines, Schema, copy, read_inner


def read_gzip(
    path: Path, format: str | None, config: Config, folder: Folder, schema: Schema, **keys: Any
) -> Lines:
    """The rows of `name.jsonl.gz`, `name.csv.gz` and the like."""
    if not Path(path.stem).suffix and format in (None, "gz"):
        raise InputError(
            f"{path} does not say what it holds. Name it like {path.stem}.jsonl.gz or "
            f"{path.stem}.csv.gz, or set [data] format."
        )
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = Path(scratch, path.stem)
        with gzip.open(path) as source:
            copy(source, unpacked, f"{path}, unpacked,")
        yield from read_inner(unpacked, str(path), config, folder, schema, keys)
