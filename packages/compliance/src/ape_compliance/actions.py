"""Turns tool calls into actions. What the agent says is never looked at."""

import posixpath
import shlex
from collections.abc import Iterable, Sequence
from functools import partial

from ape.messages import Message, ToolCall
from ape_compliance.edits import (
    Edit,
    edits_of,
    file_viewed,
    patched,
    with_inline_tests,
    without_line_numbers,
)
from ape_compliance.outcomes import outcomes
from ape_compliance.programs import WRITERS, commit_message, operands, program_of, written_by
from ape_compliance.shell import Command, Script
from ape_compliance.trace import FOLDER, results_of
from ape_compliance.vocabulary import Action, Vocabulary

_LASTING_SHELLS = {"Bash", "execute_bash", "bash_command", "terminal"}  # `cd` holds for later calls
_SHELLS = {*_LASTING_SHELLS, "bash", "shell", "shell_command", "exec_command", "run_shell_command"}
_PATCHERS = {"apply_patch", "patch"}
_AT_THE_TOP = {"src", "README.md", "CHANGELOG.md", "Cargo.toml", "pyproject.toml", "package.json"}
_REFUSALS = (
    "<tool_use_error>",
    "The user doesn't want",
    "Permission to use",
    "Claude requested",
    "Error: bad arguments",
    "Error: there is no tool",
)


def actions_of(messages: Sequence[Message], vocabulary: Vocabulary) -> list[Action]:
    """All that the agent and its nested agents did, in the order of the calls."""
    root = next((m.content for m in messages if m.kind == FOLDER), None) or _likely_root(messages)
    reader = _Reader(vocabulary, root)
    results = results_of(messages)
    for step, message in enumerate(messages):
        for call in message.tool_calls:
            waiting = results.get(call.id)
            reader.add(step, call, waiting.popleft() if waiting else None)
    return reader.actions


def _likely_root(messages: Sequence[Message]) -> str:
    """Codex and ATIF name no folder, and a project in ~/test/app is not all tests."""
    paths = {
        edit.path
        for message in messages
        for call in message.tool_calls
        for edit in edits_of(_tool(call), call.arguments)
        if edit.path.startswith("/")
    }
    root = posixpath.commonpath([*map(posixpath.dirname, paths)] or [""])
    entries = {path[len(root) + 1 :].partition("/")[0] for path in paths}
    return root if entries & _AT_THE_TOP else ""


def _tool(call: ToolCall) -> str:
    return call.name.rpartition("__")[2].lower()


class _Reader:
    def __init__(self, vocabulary: Vocabulary, root: str) -> None:
        self.actions: list[Action] = []
        self._vocabulary = vocabulary
        self._script = Script()
        self._root = root.replace("\\", "/").rstrip("/") + "/"
        self._folder = ""
        self._texts: dict[str, str] = {}
        """Each file as the agent last saw or wrote it, to tell what writing it again adds."""

    def add(self, step: int, call: ToolCall, result: Message | None) -> None:
        ok = None if result is None else not result.error
        self.actions.append(Action(step, self._vocabulary.of_tool(call.name), call.name, ok))
        if (tool := _tool(call)) not in _SHELLS:
            if result and ok and (path := file_viewed(tool, call.arguments)):
                self._texts[self._path("", path)] = result.content
            elif ok is not False:
                self._edit(step, edits_of(tool, call.arguments), "", ok)
        elif not (result and result.error and result.content.startswith(_REFUSALS)):
            given = call.arguments
            text = given.get("command") or given.get("cmd") or given.get("keystrokes") or ""
            text = shlex.join(map(str, text)) if isinstance(text, list) else str(text)
            commands = self._script.read(text, str(given.get("workdir") or self._folder))
            self._run(step, commands, None if given.get("run_in_background") else result)
            if call.name in _LASTING_SHELLS and not (result and result.error):
                self._folder = posixpath.normpath(self._script.folder)

    def _run(self, step: int, commands: list[Command], result: Message | None) -> None:
        vocabulary = self._vocabulary
        names = [vocabulary.of_command(command.forms, command.folder) for command in commands]
        checking = False  # whether a test, a linter or the like feeds this command
        for position, ok in outcomes(commands, names, result, vocabulary.failures):
            command = commands[position]
            named = names[position]
            words = command.forms[-1]
            text = ""
            program = program_of(words[0])
            if ok is False:
                named = tuple(name for name in named if name not in vocabulary.only_successful)
            if program == "git" and operands(program, words)[:1] == ["commit"]:
                text = commit_message(words, partial(self._read, command))
            elif program == "cat" and len(words) == 2 and result and len(commands) < 3:
                self._texts.setdefault(self._path(command.folder, words[1]), result.content)
            if words[0]:
                self.actions.append(Action(step, named, " ".join(command.forms[0]), ok, text))
            edits = [
                Edit(path, command.printed(), added=command.appends) for path in command.writes
            ]
            if ok is not False and (program in WRITERS or program in _PATCHERS):
                edits += self._changed_by(program, command)
            checking = checking and command.joint == "|"
            checking = checking or not vocabulary.failures.keys().isdisjoint(named)
            if edits:
                self._edit(step, edits, command.folder, ok, log=checking)

    def _read(self, command: Command, name: str) -> str:
        """A file's text, if the agent wrote it."""
        if name in ("-", "/dev/stdin"):
            return command.stdin
        return self._texts.get(self._path(command.folder, name), "")

    def _changed_by(self, program: str, command: Command) -> Iterable[Edit]:
        words = command.forms[-1]
        if program in _PATCHERS or (program == "git" and "apply" in words[1:4]):
            given = [self._read(command, word) or word for word in words[1:]]
            trial = "--check" in words or "--dry-run" in words
            return () if trial else patched("\n".join([command.stdin, *given]))
        text = command.stdin if program == "tee" else ""
        paths = written_by(program, words, command.stdin)
        return [Edit(path, text, added="-a" in words) for path in paths]

    def _edit(
        self, step: int, edits: list[Edit], folder: str, ok: bool | None, *, log: bool = False
    ) -> None:
        """A `log` is the saved output of a check, which like a scratch file gets no name."""
        for path, new, old, added in edits:
            if path.startswith("/dev/"):
                continue
            path = self._path(folder, path)
            if added:
                self._texts[path] = "\n".join(filter(None, (self._texts.get(path), new)))
            elif new and not old:  # the whole file, perhaps for the second time
                old = without_line_numbers(self._texts.get(path, ""))
                self._texts[path] = new
            scratch = path.startswith("/tmp/") and not self._root.startswith("/tmp/")
            aside = log or (scratch and self._root != "/")
            for part in with_inline_tests(Edit(path, new, old)):
                names = ("edit",) if aside else self._vocabulary.of_edit(*part[:3])
                self.actions.append(Action(step, names, part.path, ok, part.new))

    def _path(self, folder: str, path: str) -> str:
        """From the folder in which the agent started, if the path is known to be inside it."""
        path = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
        return path.removeprefix(self._root) if self._root != "/" else path
