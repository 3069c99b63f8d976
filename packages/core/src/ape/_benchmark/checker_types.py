"""Holds the schema and the adapter to the types that `Checker[DataT, SolutionT]` declares."""

import inspect
from collections.abc import Callable
from types import get_original_bases
from typing import Any, get_args, get_origin

from ape._base.signatures import annotation, classes
from ape.checker import Checker
from ape.errors import InputError


def declared(checker: type, given: tuple[Any, ...] = ()) -> tuple[Any, Any]:
    """A checker's DataT and SolutionT, through any generic classes between it and `Checker`."""
    if checker is Checker:
        return (given[0], given[1]) if given else (Any, Any)
    bound = dict(zip(getattr(checker, "__parameters__", ()), given, strict=False))
    for base in get_original_bases(checker):
        origin = get_origin(base) or base
        if inspect.isclass(origin) and issubclass(origin, Checker):
            arguments = tuple(bound.get(argument, argument) for argument in get_args(base))
            return declared(origin, arguments)
    return Any, Any


def check_types(checker: type, schema: type, adapter: Callable[..., Any]) -> tuple[type, ...]:
    """Raise if the parts cannot fit. Returns the classes that a solution may have."""
    data, solution = map(classes, declared(checker))
    if not issubclass(schema, data):
        namesake = "another class named " if schema.__name__ == names(data) else ""
        raise InputError(
            f"[checker] {checker.__name__} takes rows of {names(data)}, but [data] schema "
            f"is {namesake}{schema.__name__}."
        )
    try:
        made = adapter if inspect.isclass(adapter) else annotation(adapter, "return")
    except (NameError, TypeError, ImportError):
        made = Any
    gives = classes(made)
    if not any(issubclass(a, b) or issubclass(b, a) for a in gives for b in solution):
        raise InputError(
            f"[checker] {checker.__name__} takes solutions of {names(solution)}, but the adapter "
            f"gives {names(gives)}. Set [adapter] callable to a function that returns one."
        )
    return solution


def names(kinds: tuple[type, ...]) -> str:
    return " or ".join(kind.__name__ for kind in kinds)
