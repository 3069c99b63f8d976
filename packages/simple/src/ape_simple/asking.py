"""What a problem's function calls: the two prompts, and the sandbox for grading.

The function is run twice. The first time a prompt stops it, which tells what it asks; the second
time the prompt returns what the model gave.
"""

import hashlib
import os
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from ape.errors import Fault, InputError
from ape_simple.value import Value
from ape_workspace.private import Inode, inode_of, refuse_among
from ape_workspace.starting import File, Files

if TYPE_CHECKING:
    from ape_workspace import Result, Sandbox

INSTRUCTION = "Put your final answer, and nothing else, between <answer> and </answer>."


class Question(NamedTuple):
    """What a problem asks."""

    prompt: str
    files: Files | None = None
    """The workspace's starting files; None if the answer is a value."""

    def digest(self) -> str | None:
        """Of the starting files."""
        if self.files is None:
            return None
        # Of a mode, a copy by git or to a cluster keeps only this bit.
        kept = {
            name: (file.content, file.mode & stat.S_IXUSR) if isinstance(file, File) else file
            for name, file in self.files.items()
        }
        return hashlib.sha256(repr(sorted(kept.items())).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Work:
    """What the model gave."""

    text: str
    workspace: Path | None = None

    def __str__(self) -> str:
        return self.text


class StartingFolder(NamedTuple):
    """A folder of starting files, as it was first read."""

    files: Files
    inodes: set[Inode]


class Asked(BaseException):
    """Stops a function at its prompt. A function's own `except Exception` lets it by."""


@dataclass
class Call:
    """One call of a problem's function. Without `work`, it ends at the prompt."""

    folders: dict[Path, StartingFolder]
    """Shared by a problem's calls, so that an edit cannot reach a run under way."""
    work: Work | None = None
    sandbox: "Callable[[], Sandbox] | None" = None
    value: Value = field(default_factory=Value)
    asked: list[Question] = field(default_factory=list)
    fault: Fault | None = None
    """Kept here, since the function may catch it."""


CALL: ContextVar[Call] = ContextVar("call")


def promptval(prompt: str) -> Value:
    """Ask the model for a value."""
    _ask(Question(f"{_text(prompt)}\n\n{INSTRUCTION}"))
    return CALL.get().value


def promptdir(prompt: str, files: Files | str | os.PathLike[str] | None = None) -> Path:
    """Have the model work in a folder, with bash and an editor, and get that folder.

    It starts with `files`: contents by name, or a folder, given relative to the calling file.
    """
    if isinstance(files, str | os.PathLike):
        caller = Path(sys._getframe(1).f_code.co_filename)
        folder = caller.parent / os.path.expanduser(files)
        known = _current("A prompt").folders
        if folder not in known:
            known[folder] = _read(folder, caller)
        files = known[folder].files
    if not isinstance(files, Mapping | None):
        raise InputError(f"`files` is a folder or a dict of contents by name, not {files!r}.")
    for name, content in (files or {}).items():
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
            raise InputError(f"The starting file {name!r} leads outside the workspace.")
        if not isinstance(content, str | bytes | File):
            raise InputError(f"The starting file {name!r} needs text or bytes, not {content!r}.")
    question = Question(_text(prompt), {str(name): data for name, data in (files or {}).items()})
    return _ask(question).workspace or Path(os.devnull)


def sandboxed(
    command: str | Sequence[str | os.PathLike[str]], *, stdin: str = "", timeout: float = 30
) -> "Result":
    """Run a bash line, or a program with its arguments, in the sandbox and in the model's folder.

    The result has `code`, `stdout`, `stderr` and `timed_out`.
    """
    call = _current("sandboxed")
    if not (call.work and call.sandbox):
        raise InputError("sandboxed() is for grading: call it after the prompt.")
    folder = call.work.workspace and Path(call.work.workspace)  # a plain path, for our own use
    try:
        return call.sandbox().run(command, folder, stdin=stdin, timeout=timeout)
    except (Fault, InputError) as error:
        call.fault = Fault(str(error))
        raise


def _ask(question: Question) -> Work:
    call = _current("A prompt")
    call.asked.append(question)
    if call.work is None:
        raise Asked
    return call.work


def _current(what: str) -> Call:
    if call := CALL.get(None):
        return call
    raise InputError(
        f"{what} works only inside a problem's function, as in "
        'bench("name", lambda: promptval("...") == 4).'
    )


def _text(prompt: object) -> str:
    if not (isinstance(prompt, str) and prompt.strip()):
        raise InputError(f"A prompt must be some text, not {prompt!r}.")
    return prompt


def _read(folder: Path, caller: Path) -> StartingFolder:
    if not folder.is_dir():
        raise InputError(f"The starting files {folder} are not a folder.")
    if caller.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"The starting files hold {caller.name}. Give them a folder of their own.")
    files = {}
    inodes = set()
    for path in folder.rglob("*"):
        inner = path.relative_to(folder)
        is_folder = path.is_dir() and not path.is_symlink()
        if not (is_folder or path.is_file()):
            raise InputError(f"The starting file {path} is no plain file or folder. Put one there.")
        if "__pycache__" not in inner.parts:
            content = None if is_folder else path.read_bytes()
            files[inner.as_posix()] = File(content, path.stat().st_mode & 0o777)
            inodes.add(inode_of(path))
    refuse_among(inodes, str(folder), [caller, caller.parent / ".env", Path.cwd() / ".env"])
    return StartingFolder(files, inodes)
