"""Defining problems with `bench`, and setting them up and grading them by hand."""

import inspect
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict, overload

from ape.checker import CheckResult, Failed, Passed
from ape.errors import InputError, Unparsed
from ape.messages import visible_text
from ape.text import suggest
from ape_graders.adapters import tags
from ape_simple.asking import Work
from ape_simple.guarded import guarded
from ape_simple.problem import Problem
from ape_workspace.starting import write_files

type Folder = str | os.PathLike[str]
type Function = Callable[..., Any]


class Grade(TypedDict):
    """`weights` add up to 1, and `score` is the weighted sum of `subscores`."""

    score: float
    subscores: dict[str, float]
    weights: dict[str, float]
    details: str


class Suite(dict[str, Problem]):
    """Problems by name."""

    def setup_problem(self, workdir: Folder, problem_id: str = "") -> str:
        """Lay out the starting files of one problem, or of all, and give the task as text."""
        folder = _workspace(workdir)
        tasks = []
        for problem in self.chosen(problem_id):
            prompt, files = problem.question
            if files is not None:
                folder.mkdir(parents=True, exist_ok=True)
                write_files(files, folder, str(folder))
                prompt += f"\n\nWork in the folder {folder}"
            tasks.append(prompt if problem_id else f"## {problem.name}\n\n{prompt}")
        return "\n\n".join(tasks)

    def grade(self, workdir: Folder, transcript: str, problem_id: str = "") -> Grade:
        """Grade one problem, or all. A transcript without tags is itself the answer."""
        problems = self.chosen(problem_id)
        folder = _workspace(workdir)
        results = {p.name: _judge(p, transcript, folder) for p in problems}
        scores = {name: r.score or float(isinstance(r, Passed)) for name, r in results.items()}
        total = sum(p.weight for p in problems)
        lines = (f"{name}: " * (not problem_id) + _details(r) for name, r in results.items())
        return {
            "score": sum(scores[p.name] * p.weight for p in problems) / total,
            "subscores": scores,
            "weights": {p.name: p.weight / total for p in problems},
            "details": "\n".join(lines),
        }

    def chosen(self, name: str = "") -> list[Problem]:
        """The named problem, or all, with the author's mistakes raised as `InputError`."""
        if not self:
            raise InputError('There are no problems. Make one with bench("name", function).')
        if name and name not in self:
            raise InputError(f"There is no problem {name!r}. {suggest(name, self)}")
        problems = [self[name]] if name else list(self.values())
        # A function may itself change a variable, so all are looked at before any is called.
        for problem in problems:
            problem.check_variables()
        for problem in problems:
            _ = problem.question
        return problems


_ALL = Suite()
_LOADING: ContextVar[Suite] = ContextVar("loading")

setup_problem = _ALL.setup_problem
grade = _ALL.grade


@contextmanager
def collecting() -> Iterator[Suite]:
    """Gather the problems that are made inside, apart from all others."""
    token = _LOADING.set(suite := Suite())
    try:
        yield suite
    finally:
        _LOADING.reset(token)


@overload
def bench[F: Function](name: F, *, weight: float = 1) -> F: ...
@overload
def bench[F: Function](name: str | int, function: F, *, weight: float = 1) -> F: ...
@overload
def bench[F: Function](name: str | int | None = None, *, weight: float = 1) -> Callable[[F], F]: ...
def bench(name: Any = None, function: Any = ..., *, weight: float = 1) -> Any:
    """Make a problem of a function: `bench("name", function)`, `@bench` or `@bench("name")`."""

    def add(function: Any, depth: int = 1) -> Any:
        if not callable(function):
            raise InputError(f"bench({name!r}, ...) needs a function. Is `lambda:` missing?")
        if inspect.iscoroutinefunction(function):
            raise InputError("A problem is a plain function. Take `async` and `await` away.")
        called = getattr(function, "__name__", "<lambda>") if name is None else str(name)
        if called == "<lambda>" or not called.strip():
            raise InputError('A problem needs a name, as in bench("name", lambda: ...).')
        if not (isinstance(weight, Real) and 0 < weight < math.inf):
            raise InputError(f"The weight of {called!r} must be a number above 0, not {weight!r}.")
        caller = sys._getframe(depth)
        _add(Problem(called, function, float(weight), caller), caller.f_globals)
        return function

    if callable(name):
        name, function = None, name
    return add if function is ... else add(function, 2)


def answer_in(reply: str, *, untagged: bool) -> str:
    """What the last pair of tags holds. With `untagged`, a reply without any is the answer."""
    try:
        return tags(reply)
    except Unparsed:
        if untagged and reply.strip():
            return reply.strip()
        raise


def _add(problem: Problem, namespace: dict[str, Any]) -> None:
    loading = _LOADING.get(None)
    own = namespace.setdefault("__problems__", Suite())
    earlier = (own if loading is None else loading).get(problem.name)
    # Outside a run, a notebook's cell or a function that is run again replaces its problems.
    again = earlier and (earlier.code is not problem.code or problem.code.co_name != "<module>")
    if earlier and (loading is not None or not again):
        raise InputError(
            f"Two problems are named {problem.name!r}, the first at line {earlier.line}."
        )
    own[problem.name] = (_ALL if loading is None else loading)[problem.name] = problem
    for name, general in (("setup_problem", setup_problem), ("grade", grade)):
        # A file that is being run gets them only if it imported them.
        if namespace.get(name, general if loading is None else None) is general:
            namespace[name] = getattr(own, name)


def _workspace(workdir: Folder) -> Path:
    return Path(os.environ.get("LLMBENCH_WORKSPACE") or workdir).expanduser().resolve()


def _judge(problem: Problem, transcript: str, folder: Path) -> CheckResult:
    from ape_workspace import Sandbox

    if problem.question.files is not None:
        return problem.judge(Work(transcript, guarded(folder)), Sandbox)
    try:
        return problem.judge(Work(answer_in(visible_text(transcript), untagged=True)), Sandbox)
    except Unparsed:
        return Failed("There is no answer")


def _details(result: CheckResult) -> str:
    if isinstance(result, Passed):
        return "Correct"
    verdict = "Partly correct" if result.score else "Incorrect"
    return f"{verdict}: {result.reason}" if result.reason else verdict
