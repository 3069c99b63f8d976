"""The files that a component's keys name, which are part of a run's identity."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ape._base.own_code import code_run_by
from ape.config import Config
from ape.identity import digest, finished_digest

# A component writes these, so they change with every attempt.
_OUTPUT_KEY = re.compile(r"(^|_)(logs?|logfile|cache|out|output|save|tmp|temp|scratch)($|_)", re.I)
_INPUT_KEY = re.compile(r"expected|example|reference|schema|template|format|prompt", re.I)
_OUTPUT_ENDINGS = (".log", ".pid", ".lock")
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # from looking at a folder
_LARGEST_READ = 64_000_000
_MOST_FILES = 10_000
_LONGEST_NAME = 4096


def named_files(options: Mapping[str, Any], config: Config) -> dict[str, str]:
    """A digest of each file or folder among these values, by its name as written."""
    found = {}
    for name in dict.fromkeys(_names(options)):
        with suppress(OSError, ValueError, RuntimeError):  # most values are no path at all
            if _is_input(path := path_of(name, config), config):
                found[name] = _digest_of(path)
    return found


def files_now(identity: Mapping[str, Mapping[str, Any]], config: Config) -> dict[str, str | None]:
    """Today's digest of each file of an identity that a component could have written."""
    names = {key: name for half in identity.values() for key in half if (name := data_file(key))}
    return {key: named_files({"": name}, config).get(name) for key, name in names.items()}


def data_file(key: str) -> str | None:
    """The name in a key of an identity, if that stands for a file which is no code."""
    kind, _, rest = key.partition(":")
    return rest.partition(":")[2] if kind == "named" and not key.endswith(".py") else None


def path_of(name: str, config: Config) -> Path:
    return Path(os.path.normpath(config.folder / Path(name).expanduser()))


def last_changed(path: Path) -> float:
    """When a file, or anything in a folder, was last written."""
    return max(part.stat().st_mtime for part in (path, *_files_in(path)))


def _names(value: Any, key: str = "") -> Iterator[str]:
    if _OUTPUT_KEY.search(key) and not _INPUT_KEY.search(key):
        return
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _names(item, str(name))
    elif isinstance(value, list | tuple):
        for before, item in zip(["", *value], value, strict=False):
            is_module = before == "-m" and isinstance(item, str)
            yield from _names(f"{item.replace('.', '/')}.py" if is_module else item)
    elif isinstance(value, str | Path) and 0 < len(text := str(value)) < _LONGEST_NAME:
        yield text.partition("=")[2] if text.startswith("-") else text
        if key == "command":
            with suppress(ValueError):
                yield from _names(shlex.split(text))


def _is_input(path: Path, config: Config) -> bool:
    if not os.path.exists(path) or path.suffix in _OUTPUT_ENDINGS:
        return False
    # The dataset may grow, and the output does.
    growing = (path_of(config.data.path, config), config.output, config.folder / "output")
    if any(other.is_relative_to(path) or path.is_relative_to(other) for other in growing):
        return False
    if path.is_dir():
        return path.is_relative_to(config.folder)
    is_program = os.access(path, os.X_OK) and not path.suffix[1:].isalpha()
    return path.is_file() and (path.is_relative_to(config.folder) or not is_program)


def _digest_of(path: Path) -> str:
    if path.suffix == ".py" and path.is_file():
        return digest(path.read_bytes(), *code_run_by(path))
    running = hashlib.sha256()
    left = _LARGEST_READ
    for file in _files_in(path) if path.is_dir() else [path]:
        size = file.stat().st_size
        running.update(f"{file.relative_to(path).as_posix()}\0".encode(errors="replace"))
        if size <= left:
            running.update(file.read_bytes().replace(b"\r\n", b"\n"))
            left -= size
        else:  # reading a model's weights at every start would take too long
            running.update(str(size).encode())
    return finished_digest(running)


def _files_in(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in folder.walk():
        folders[:] = sorted(n for n in folders if n[0] != "." and n != "__pycache__")
        files += filter(
            Path.is_file, (parent / name for name in sorted(names) if name not in _LITTER)
        )
        if len(files) >= _MOST_FILES:
            break
    return files[:_MOST_FILES]
