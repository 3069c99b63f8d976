"""A one-line file as the parts of an ordinary benchmark."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ape.attempt import Attempt
from ape.checker import Checker, CheckResult
from ape.config import Config
from ape.data import DataModel
from ape.errors import Fault, InputError
from ape.identity import ByRow, digest
from ape.plugins import Folder
from ape.tool import Tool
from ape_simple.asking import Work
from ape_simple.identity import identity_of
from ape_simple.problem import Problem
from ape_simple.suite import Suite, answer_in, collecting
from ape_workspace.private import refuse_among, refuse_inside, run_paths

if TYPE_CHECKING:
    from ape_workspace import Sandbox

_PART = "one-line"
_loaded: dict[Path, tuple[Suite, Folder]] = {}
"""The latest load of each file, since a checker is asked for its identity with only the config."""


def tables(path: Path) -> dict[str, Any]:
    """The config that a one-line file stands for."""
    return {
        "data": {"path": path.name, "format": _PART, "schema": _PART, "weight": "weight"},
        "prompt": {"callable": _PART},
        "solver": {"tools": [_PART], "max_steps": 30},
        "adapter": {"callable": _PART},
        "checker": {"callable": _PART},
    }


class Row(DataModel):
    """A problem as its record shows it."""

    id: str
    prompt: str
    weight: float
    files: str | None
    """A digest of the starting files; None if there is no workspace."""
    problems: ClassVar[Suite]

    def problem(self) -> Problem:
        """This row's problem. A checker's process or a cluster's worker loads the file anew."""
        problem = self.problems.get(self.id)
        if not problem or problem.question.prompt != self.prompt:
            raise Fault("The file makes other problems when loaded again. Seed its randomness.")
        if problem.question.digest() != self.files:
            raise Fault(
                f"The problem {self.id!r} has other starting files when loaded again. Seed any "
                "randomness. A cluster's workers get no .env or .git: give such files in a dict."
            )
        return problem


def schema(config: Config, folder: Folder) -> type[Row]:
    """Load the file. Each process makes the schema first, so the other parts find it there."""
    path = Path(config.data.path)
    if "." in path.stem or (folder.path / path.stem / "__init__.py").exists():
        raise InputError(f"{path} cannot be imported by its name. Rename it, with no further dot.")
    with folder.reporting(f"[{path}]"), collecting() as suite:
        module = folder.module(path.stem)
        if any(value is module for value in vars(module).values()):
            raise InputError(f"It hides the module {path.stem!r} that it imports. Rename it.")
    _check_tools(suite.chosen(), config)
    _check_starting_folders(suite, config)
    _loaded[config.folder / path] = suite, folder

    class Loaded(Row):
        problems = suite

    return Loaded


def _check_tools(problems: list[Problem], config: Config) -> None:
    listed = config.solver.tools or ()
    if _PART not in listed and any(problem.question.files is not None for problem in problems):
        raise InputError(f'[solver] tools must include "{_PART}", which gives promptdir its tools.')
    for name in config.tools.keys() - listed:
        raise InputError(
            f"[tools.{name}] would do nothing. Keys of the sandbox go under [workspace], and a "
            f'further tool is added with --set \'solver.tools=["{_PART}", "{name}"]\'.'
        )


def _check_starting_folders(suite: Suite, config: Config) -> None:
    private = run_paths(config)
    for problem in suite.values():
        for path, folder in problem.folders.items():
            refuse_inside(path, str(path), private)
            refuse_among(folder.inodes, str(path), private)


def rows(schema: type[Row]) -> Iterator[tuple[int, dict[str, Any]]]:
    for name, problem in schema.problems.items():
        asked = {"prompt": problem.question.prompt, "files": problem.question.digest()}
        yield problem.line, {"id": name, "weight": problem.weight, **asked}


def prompt() -> Callable[[Row], str]:
    return lambda row: row.prompt


async def tools(attempt: Attempt) -> list[Tool]:
    """bash and the editor, in a workspace with the starting files; for a value, nothing."""
    row: Row = attempt.row
    files = row.problem().question.files
    if files is None:
        await attempt.engine.resource(Suite, lambda: _preflight(row.problems, attempt.config))
        return []
    from ape_workspace import workspace_of
    from ape_workspace.tools import Bash, Editor

    await workspace_of(attempt, files=files, resumable=True)
    enter = attempt.after_solving.enter_async_context
    return [*await enter(Bash(attempt)), *await enter(Editor(attempt))]


@asynccontextmanager
async def _preflight(problems: Suite, config: Config) -> AsyncIterator[None]:
    """Only the first row is rehearsed, and a later one may need the sandbox."""
    if any(problem.needs_sandbox for problem in problems.values()):
        await asyncio.to_thread(_checked_sandbox, config)
    yield


class Adapter:
    """A model in a run must use the tags. What a client sends to be graded need not."""

    def __init__(self, config: Config) -> None:
        self._served = config.solver.callable == "mcp"

    def __call__(self, answer: str, row: Row, workspace: Path | None) -> Work:
        if row.files is not None:
            return Work(answer, workspace)
        return Work(answer_in(answer, untagged=self._served))


class FunctionChecker(Checker[Row, Work]):
    def __init__(self, config: Config) -> None:
        self._config = config

    @classmethod
    def identity(cls, config: Config) -> ByRow:
        """Each problem's own code and values, or where those cannot be told, all the files."""
        suite, folder = _loaded[config.folder / config.data.path]
        whole = digest(*(source for _, source in sorted(folder.sources.items())))
        return ByRow({name: identity_of(p.function) or whole for name, p in suite.items()})

    def check(self, data: Row, solution: Work) -> CheckResult:
        return data.problem().judge(solution, lambda: self._sandbox)

    @cached_property
    def _sandbox(self) -> "Sandbox":
        return _checked_sandbox(self._config)


def _checked_sandbox(config: Config) -> "Sandbox":
    from ape_workspace import Sandbox

    sandbox = Sandbox(config)
    sandbox.check()
    return sandbox
