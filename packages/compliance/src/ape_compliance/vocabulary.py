"""A rubric's names for actions, and how each is recognized."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from re import Pattern
from typing import Self

from msgspec import Struct
from pydantic import Field, model_validator

from ape.config import Names, Section
from ape_compliance.programs import Words, operands, program_of

type Test = Callable[[str], object]


class Action(Struct):
    """Something that the agent did: a command that ran, a file that changed, a tool's call."""

    step: int
    """The index of the message that holds the call."""
    names: Words
    """The rubric's names for it, and one of `run`, `edit` and `tool`."""
    subject: str
    """The command, the path or the tool's name."""
    ok: bool | None
    """Whether it succeeded. None if the trace does not tell."""
    text: str = ""
    """What an edit wrote, or the message of a commit."""


class Matcher(Section):
    """An `[actions.NAME]` table."""

    run: Names = []
    """Commands, by their first words."""
    arguments: Pattern[str] | None = None
    """What the whole text after the program must match."""
    without: Names = []
    """Arguments with which the command does not count."""
    failure: Names = []
    """Starts of the lines that the command prints when it fails."""
    skip_failed: bool = False
    """Whether a command that failed does not count."""
    edit: Names = []
    """Paths, as globs."""
    except_: Names = Field([], alias="except")
    """Paths that do not count."""
    adds: Pattern[str] | None = None
    """What the edit must add a match of."""
    tool: Names = []
    """Names of tools, as globs."""

    @model_validator(mode="after")
    def _needs_a_subject(self) -> Self:
        if not (self.run or self.edit or self.tool) or not all(map(str.split, self.run)):
            raise ValueError("needs commands in `run`, paths in `edit` or names in `tool`")
        try:
            _lines(self.failure)
        except re.error as error:
            raise ValueError(f"has a bad regular expression in `failure`: {error.msg}") from None
        return self


def globs(patterns: Iterable[str]) -> Test:
    """Matches paths as .gitignore does. In a path that is still absolute, at any depth."""
    pieces = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    choices = []
    for pattern in patterns:
        pattern = pattern.removeprefix("./")
        start = "" if pattern.startswith("/") else "(?:/.*/|/)?"
        start = start if "/" in pattern.rstrip("/") else "(?:.*/)?"
        parts = re.findall(r"\*\*/|\*\*|.", pattern.rstrip("/"))
        below = "" if "*" in parts[-1:] else "(?:/.*)?"
        choices.append(start + "".join(pieces.get(p) or re.escape(p) for p in parts) + below)
    return re.compile("|".join(choices) or "(?!)", re.S).fullmatch


def _lines(starts: list[str]) -> Test:
    # The newline lets `re` leap from line to line, many times faster than it tries a `^`.
    return re.compile(rf"\n[ \t]*+(?:{'|'.join(starts)})", re.M).search


def _word(choices: Iterable[str]) -> Test:
    return re.compile("|".join(map(fnmatch.translate, choices)) or "(?!)").match


class _Command:
    """One entry of `run`, for one program."""

    def __init__(self, name: str, matcher: Matcher, program: str, words: list[str]) -> None:
        self.name = name
        self._arguments = matcher.arguments
        self._path = "/" + program.removeprefix("./") if "/" in program else None
        self._without = frozenset(matcher.without)
        self._options = [_word(word.split("|")) for word in words if word.startswith("-")]
        self._operands = [_word(word.split("|")) for word in words if not word.startswith("-")]

    def matches(self, words: Words, given: list[str], folder: str) -> bool:
        if len(given) < len(self._operands):
            return False
        for test, word in zip(self._operands, given, strict=False):
            if not test(word):
                return False
        return bool(
            self._without.isdisjoint(words)
            and all(any(map(test, words)) for test in self._options)
            and (not self._path or f"/{folder}/{words[0]}".replace("/./", "/").endswith(self._path))
            and (not self._arguments or self._arguments.fullmatch(" ".join(words[1:])))
        )


class Vocabulary:
    """Gives commands, edits and tools the names of the matchers that they fit."""

    def __init__(self, matchers: Mapping[str, Matcher]) -> None:
        self._commands: dict[str, list[_Command]] = defaultdict(list)
        for name, matcher in matchers.items():
            for programs, *words in map(str.split, matcher.run):
                for program in programs.split("|"):
                    entry = _Command(name, matcher, program, words)
                    self._commands[program_of(program)].append(entry)
        self._edits = [(n, globs(m.edit), globs(m.except_), m.adds) for n, m in matchers.items()]
        self._tools = [(name, _word(m.tool)) for name, m in matchers.items() if m.tool]
        self._by_path = lru_cache(4096)(self._candidates)
        self.only_successful = {name for name, m in matchers.items() if m.skip_failed}
        self.failures = {name: _lines(m.failure) for name, m in matchers.items() if m.failure}

    def of_command(self, forms: list[Words], folder: str) -> Words:
        names: Words = ("run",)
        for words in forms:
            if entries := self._commands.get(program := program_of(words[0])):
                given = operands(program, words)
                # `make lint test` does both.
                for rest in (
                    [[target] for target in given] or [[]] if program == "make" else [given]
                ):
                    for entry in entries:
                        if entry.name not in names and entry.matches(words, rest, folder):
                            names += (entry.name,)
        return names

    def of_edit(self, path: str, new: str, old: str) -> Words:
        fitting = self._by_path(path)
        return ("edit", *(n for n, adds in fitting if not adds or _more(adds, new, old)))

    def of_tool(self, tool: str) -> Words:
        return ("tool", *[name for name, test in self._tools if test(tool)])

    def _candidates(self, path: str) -> list[tuple[str, Pattern[str] | None]]:
        return [(n, adds) for n, fits, unfit, adds in self._edits if fits(path) and not unfit(path)]


def _more(pattern: Pattern[str], new: str, old: str) -> bool:
    # A pattern can then start with a newline, which is many times quicker than with a `^`.
    added = len(pattern.findall("\n" + new))
    return added > 0 and added > len(pattern.findall("\n" + old))
