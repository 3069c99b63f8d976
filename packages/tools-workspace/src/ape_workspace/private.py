"""The files of a run that hold its answers and keys, which no model may be given."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ape.config import Config
from ape.errors import InputError

type Inode = tuple[int, int]


def run_paths(config: Config) -> list[Path]:
    """The benchmark's folder and output, the data and answers that it reads, and its `.env`."""
    names = [config.data.path, config.prompt.options.get("examples")]
    inputs = [config.folder / ".env", Path.cwd() / ".env"]
    if config.model.provider == "replay":
        names.append(config.model.name)
        inputs.append(Path.cwd() / config.model.name)
    inputs += [config.folder / os.path.expanduser(name) for name in names if isinstance(name, str)]
    return [config.folder, config.output, *filter(os.path.exists, inputs)]


def refuse_inside(folder: Path, called: str, private: Iterable[Path]) -> None:
    """Raise `InputError` if a private path lies in a folder that the model is to get."""
    for path in private:
        if path.resolve().is_relative_to(folder.resolve()):
            raise _refusal(called, path)


def refuse_among(inodes: Collection[Inode], called: str, private: Iterable[Path]) -> None:
    """The same for a private file under another name, as a link gives it."""
    for path in filter(Path.is_file, private):
        if inode_of(path) in inodes:
            raise _refusal(called, path)


def hard_links(private: Iterable[Path], folders: Iterable[Path]) -> Iterator[Path]:
    """The other names that private files have in these places."""
    linked = {inode_of(path) for path in filter(Path.is_file, private) if path.stat().st_nlink > 1}
    for folder in folders if linked else ():
        for path in (folder, *folder.rglob("*")):
            with suppress(OSError):
                if inode_of(path) in linked:
                    yield path


def inode_of(path: Path) -> Inode:
    """What all names of one file share."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _refusal(called: str, path: Path) -> InputError:
    return InputError(
        f"{called} holds {path}, which the model must not see. Name a folder of its own."
    )
