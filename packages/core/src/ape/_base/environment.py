"""Lends the variables of a `.env` file to `os.environ`, for code that looks only there."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

type Variables = Mapping[str, str]

# These belong to the process, as the environment does.
_lenders: dict[object, Variables] = {}
_lent: dict[str, str] = {}
_changing = threading.RLock()


def getenv(name: str, variables: Variables) -> str | None:
    """The process's own value, or else that of `variables`. What others have lent is not seen."""
    value = os.environ.get(name)
    return variables.get(name) if value is None or value == _lent.get(name) else value


def whole(variables: Variables) -> dict[str, str]:
    """Every variable that `getenv` would give."""
    own = {name: value for name, value in os.environ.items() if value != _lent.get(name)}
    return {**variables, **own}


@contextmanager
def lending(variables: Variables) -> Iterator[None]:
    """Add variables for as long as a run lasts. Those of a run under way stay as they are."""
    lender = object()
    with _changing:
        _lenders[lender] = variables
        _lend_all()
    try:
        yield
    finally:
        with _changing:
            del _lenders[lender]
            _lend_all()


@contextmanager
def only(variables: Variables) -> Iterator[None]:
    """Show these variables and no other run's. Nothing may be awaited inside."""
    with _changing:
        before = dict(_lent)
        lend(variables)
        try:
            yield
        finally:
            lend(before)


def lend(variables: Variables) -> None:
    """Put these variables in the place of all that are lent now."""
    for name in [name for name, value in _lent.items() if variables.get(name) != value]:
        if os.environ.get(name) == _lent.pop(name):
            del os.environ[name]
    for name, value in variables.items():
        if name not in os.environ:
            os.environ[name] = _lent[name] = value


def _lend_all() -> None:
    lend({name: value for lent in reversed(_lenders.values()) for name, value in lent.items()})
