"""Keeps paths inside a workspace, whatever links and special files the model left there."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from ape.errors import Fault

type Oddity = tuple[str, str]
_MAX_STEPS = 1000
# Past these, a folder's files are out of reach of a path, or of a checker that recurses.
_MAX_DEPTH = 200
_MAX_PATH = 3000 if sys.platform == "linux" else 700


def confine(root: Path, inside: str, name: str) -> Path | None:
    """What `name` means to a command that sees `root` at `inside`, or None if it ever leaves.

    The path that comes back passes through no link.
    """
    place = _follow(root, inside, name)
    return place if isinstance(place, Path) else None


def _follow(root: Path, inside: str, name: str) -> Path | str | None:
    """As `confine`, but where it leaves by an absolute path, that path as text."""
    place = root
    steps = [name]
    for _ in range(_MAX_STEPS):  # links can go in a circle
        if not steps:
            return place
        step = PurePosixPath(steps.pop())
        if step.is_absolute():
            top = next((top for top in (root, inside) if step.is_relative_to(top)), None)
            if top is None:
                return str(step.joinpath(*reversed(steps)))
            place = root
            step = step.relative_to(top)
        if len(step.parts) != 1:
            steps += reversed(step.parts)
        elif step.name == "..":
            if place == root:
                return None
            place = place.parent
        elif os.path.islink(place / step):
            steps.append(os.readlink(place / step))
        else:
            place /= step
    return None


def oddities(root: Path) -> set[Oddity]:
    """What `seal` would touch now, for it to spare later."""
    try:
        return {_oddity(entry) for entry in walk(root) if not _is_plain(entry)}
    except OSError as error:
        raise Fault(f"The workspace cannot be read: {error}") from error


def seal(root: Path, inside: str, spared: Collection[Oddity] = ()) -> None:
    """Remove pipes, sockets, folders nested too deep, and links out, nowhere or in a circle.

    Other links become relative, and so mean the same outside the sandbox. One that leads out to
    a program, as a venv's `python` does, becomes a script that starts it.
    """
    try:
        odd = [e for e in walk(root, unlock=True) if not _is_plain(e) and _oddity(e) not in spared]
        targets = {Path(e.path): _follow(root, inside, os.path.relpath(e.path, root)) for e in odd}
        for path in targets:
            remove(path)
        for path, target in targets.items():
            if isinstance(target, Path):
                plain = os.path.isfile(target) or os.path.isdir(target)
                if plain and not path.is_relative_to(target):
                    path.symlink_to(os.path.relpath(target, path.parent))
            elif target and _is_program(target, path):
                _write_launcher(path, target)
    except OSError as error:
        raise Fault(f"The workspace cannot be made safe to grade: {error}") from error


def remove(path: Path) -> None:
    """Remove a link, a file or a folder, whatever modes and depth the model gave its parts."""
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        subprocess.run(["chmod", "-R", "u+rwx", path], capture_output=True)
        if said := subprocess.run(["rm", "-rf", path], capture_output=True).stderr:
            raise OSError(said.decode(errors="replace")) from None


def walk(root: Path, unlock: bool = False) -> Iterator[os.DirEntry[str]]:
    """All below a folder, through no link. `unlock` undoes modes that would stop a reader."""
    folders = [str(root)]
    while folders:
        folder = folders.pop()
        if unlock:
            _allow(folder, stat.S_IRWXU)
        for entry in list(os.scandir(folder)):
            if _can_enter(entry):
                folders.append(entry.path)
            elif unlock and entry.is_file(follow_symlinks=False):
                _allow(entry.path, stat.S_IRUSR, without=stat.S_ISUID | stat.S_ISGID)
            yield entry


def _is_program(target: str, link: Path) -> bool:
    # A container's interpreter is not on this machine to be looked at.
    in_venv = link.parent.name == "bin" and os.path.lexists(link.parent.with_name("pyvenv.cfg"))
    return in_venv or (os.path.isfile(target) and os.access(target, os.X_OK))


def _write_launcher(path: Path, program: str) -> None:
    """Unlike a link, it lets no checker read or write outside. Python finds its venv by $0."""
    script = f'#!/usr/bin/env bash\nexec -a "$0" {shlex.quote(program)} "$@"\n'
    path.write_bytes(os.fsencode(script))
    path.chmod(0o755)


def _allow(path: str, bits: int, without: int = 0) -> None:
    mode = stat.S_IMODE(os.lstat(path).st_mode)
    if (wanted := (mode | bits) & ~without) != mode:
        os.chmod(path, wanted)


def _is_plain(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False) or _can_enter(entry)


def _can_enter(entry: os.DirEntry[str]) -> bool:
    return (
        entry.is_dir(follow_symlinks=False)
        and entry.path.count(os.sep) <= _MAX_DEPTH
        and len(os.fsencode(entry.path)) <= _MAX_PATH
    )


def _oddity(entry: os.DirEntry[str]) -> Oddity:
    return entry.path, os.readlink(entry.path) if entry.is_symlink() else ""
