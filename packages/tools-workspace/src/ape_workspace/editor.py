"""What the editor does to files. Line endings and bytes outside an edit stay as they were."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ape.tool import ToolError

_MAX_BYTES = 16 * 2**20
_MAX_ENTRIES = 500


def view(path: Path, view_range: list[int] | None, limit: int) -> str:
    if path.is_dir():
        names = list(islice(_listing(path, depth=2), _MAX_ENTRIES + 1))
        names[_MAX_ENTRIES:] = ["[... and more]"] * (len(names) > _MAX_ENTRIES)
        return "\n".join(names) or "The folder is empty."
    lines = _lines(_read(path))
    if not lines:
        return "The file is empty."
    first, last = view_range if view_range and len(view_range) == 2 else (1, -1)
    if len(view_range or ()) not in (0, 2) or not 1 <= first <= len(lines) or -1 != last < first:
        raise ToolError(
            f"view_range must be [first, last], from 1 to {len(lines)} or -1 for the end."
        )
    shown = []
    for number, line in enumerate(lines[first - 1 : None if last == -1 else last], first):
        if limit <= 0:
            shown.append(f"[... cut at line {number} of {len(lines)}: use view_range for more]")
            break
        text = line.rstrip("\r\n")
        shown.append(f"{number:6}\t{text[:limit]}{' [... cut]' * (len(text) > limit)}")
        limit -= len(shown[-1]) + 1
    return "\n".join(shown)


def create(path: Path, text: str) -> str:
    if path.exists() and not path.is_file():
        raise ToolError("That is not a plain file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    _write(path, text)
    return "The file was written."


def replace(path: Path, old: str, new: str) -> str:
    text = _read(path)
    if old not in text or "\n" not in old:
        old = _with_endings_of(text, old)
        new = _with_endings_of(text, new)
    at = text.find(old)
    if not old or at < 0:
        raise ToolError("old_str is not in the file. It must match exactly, white space included.")
    line = text.count("\n", 0, at) + 1
    if (again := text.find(old, at + 1)) >= 0:
        raise ToolError(
            f"old_str occurs more than once, at lines {line} and {text.count('\n', 0, again) + 1}. "
            "Give more of the text around it."
        )
    _write(path, text[:at] + new + text[at + len(old) :])
    return f"Replaced at line {line}."


def insert(path: Path, after: int, new: str) -> str:
    text = _read(path)
    lines = _lines(text)
    if not 0 <= after <= len(lines):
        raise ToolError(f"insert_line must be from 0 to {len(lines)}.")
    gap = "\n" if after and not lines[after - 1].endswith("\n") else ""
    lines.insert(after, _with_endings_of(text, gap + new.removesuffix("\n") + "\n"))
    _write(path, "".join(lines))
    return f"Inserted after line {after}."


def _listing(folder: Path | str, depth: int, prefix: str = "") -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        is_folder = entry.is_dir(follow_symlinks=False)
        yield prefix + entry.name + "/" * is_folder
        if is_folder and depth > 1 and not entry.name.startswith("."):
            yield from _listing(entry.path, depth - 1, f"{prefix}{entry.name}/")


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _with_endings_of(text: str, new: str) -> str:
    return re.sub(r"\r?\n", "\r\n", new) if 2 * text.count("\r\n") > text.count("\n") else new


def _read(path: Path) -> str:
    size = path.stat().st_size
    if not path.is_file():
        raise ToolError("That is not a plain file.")
    if size > _MAX_BYTES:
        raise ToolError(f"The file has {size:,} bytes; the editor's limit is {_MAX_BYTES:,}.")
    data = path.read_bytes()
    if b"\0" in data:
        raise ToolError("The file is not text.")
    return data.decode(errors="surrogateescape")


def _write(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))
