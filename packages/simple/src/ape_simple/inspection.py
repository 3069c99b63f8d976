"""Reads a problem's code, for the slips that would otherwise give a wrong score in silence."""

import contextlib
import dis
import inspect
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any, NamedTuple


class _Traits(NamedTuple):
    globals: frozenset[str]
    asserts: bool
    returns: bool
    """Whether it can return anything but None."""
    ends_bare: bool
    """Whether it can end without returning a value."""
    branches: bool


_KNOWN: dict[tuple[Any, ...], _Traits] = {}


def variables(function: Callable[..., Any]) -> dict[str, Any]:
    """The present value of each outer variable that a function, or a helper beside it, reads."""
    values: dict[str, Any] = {}
    bodies = [body] if (body := _body(function)) else []
    for body in bodies:
        code = body.__code__
        known = body.__globals__
        own = {name: known[name] for name in _traits(code).globals if name in known}
        for name, cell in zip(code.co_freevars, body.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it has no value yet
                own[name] = cell.cell_contents
        helpers = (value for value in own.values() if isinstance(value, FunctionType))
        bodies += [f for f in helpers if f.__globals__ is known and f not in bodies]
        values = own | values
    return values


def returns(function: Callable[..., Any]) -> bool:
    """Whether a function may return a verdict."""
    body = _body(function)
    return not body or _traits(body.__code__).returns


def only_asserts(function: Callable[..., Any]) -> bool:
    """Whether ending without a value means a pass: it asserts, or calls a function that does."""
    body = _body(function)
    if not body or (returns(body) and body.__name__ != "<lambda>"):
        return False
    return _asserts(body)


def short_circuits(function: Callable[..., Any]) -> bool:
    """Whether None means a fail, as it does in `return found and found[1] == "4"`."""
    body = _body(function)
    if not body or _asserts(body):
        return False
    return (traits := _traits(body.__code__)).branches and not traits.ends_bare


def _asserts(body: FunctionType) -> bool:
    helpers = [_traits(f.__code__) for f in map(_body, variables(body).values()) if f]
    return _traits(body.__code__).asserts or any(h.asserts and not h.returns for h in helpers)


def _body(function: Any) -> FunctionType | None:
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function) if hasattr(function, "__code__") else None
    function = getattr(function, "__func__", function)
    return function if isinstance(function, FunctionType) else None


def _traits(code: CodeType) -> _Traits:
    # Disassembling is slow, and most functions of a long file differ only in their constants.
    constants = (c if isinstance(c, CodeType) else c is None for c in code.co_consts)
    shape = (code.co_code, code.co_names, *constants)
    if shape not in _KNOWN:
        _KNOWN[shape] = _read(code)
    return _KNOWN[shape]


def _read(code: CodeType) -> _Traits:
    steps = list(dis.get_instructions(code))
    inner = [_traits(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    own = frozenset(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    own -= {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    # For each way out, whether it gives a constant None.
    bare = [
        step.argval is None
        if step.opname == "RETURN_CONST"
        else (before.opname, before.argval) == ("LOAD_CONST", None)
        for before, step in pairwise(steps)
        if step.opname in ("RETURN_CONST", "RETURN_VALUE")
    ]
    return _Traits(
        own.union(*(traits.globals for traits in inner)),
        asserts=any(step.opname == "RAISE_VARARGS" for step in steps)
        or any(name.startswith("assert") for name in code.co_names),
        returns=not all(bare),
        ends_bare=any(bare),
        branches=any(step.opname.startswith("POP_JUMP_IF") for step in steps),
    )
