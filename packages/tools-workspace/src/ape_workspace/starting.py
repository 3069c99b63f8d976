"""Puts starting files into a workspace, through no link that leads out of it."""

import stat
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ape.errors import InputError
from ape_workspace import links


class File(NamedTuple):
    """A starting file with its mode. Without content, it is a folder."""

    content: bytes | None
    mode: int


type Files = Mapping[str, str | bytes | File]


def write_files(files: Files, root: Path, inside: str) -> None:
    """Write files by name into `root`, which commands see at `inside`."""
    for name, file in files.items():
        path = place_of(root, inside, name)
        content = file.content if isinstance(file, File) else file
        if content is None:
            path.mkdir(parents=True, exist_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if isinstance(file, File):
            path.chmod(file.mode | stat.S_IWUSR)


def place_of(root: Path, inside: str, name: Path | str) -> Path:
    """Where a starting file goes."""
    if (path := links.confine(root, inside, str(name))) is None:
        raise InputError(f"The starting file {str(name)!r} leads outside the workspace.")
    return path
