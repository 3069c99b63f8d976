"""Tells a factory from a tool, by its signature and its resolved annotations alone."""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

from ape._base.signatures import annotation, classes, required
from ape._plugins.bridge import bridge_for
from ape.attempt import Attempt
from ape.tool import Tool

_CONTEXTS = (AbstractContextManager, AbstractAsyncContextManager)


def is_finished(thing: Any) -> bool:
    """Whether this is a tool or a list of them, as opposed to a function or a class."""
    return not callable(thing) or (not inspect.isclass(thing) and bool(bridge_for(thing)))


def is_factory(function: Callable[..., Any], keys: Collection[str], *, expected: bool) -> bool:
    """Whether to call this for each attempt. `expected`: the config asks for a factory."""
    if inspect.isclass(function):
        return True
    needs = set(required(function)) - set(keys)
    try:
        returns = annotation(function, "return")
    except (NameError, ImportError):
        if not needs:
            raise
        return needs == {"attempt"}  # only a model could give any other arguments
    if _holds_tools(returns):
        return True
    if not {*classes(returns)} <= {object, list, tuple} or get_args(returns):
        return False
    # It does not say what it returns, so all depends on who could call it.
    if needs == {"attempt"}:
        return annotation(function, "attempt") in (Any, Attempt)
    return expected and not needs


def _holds_tools(hint: Any) -> bool:
    """Whether an annotation is that of a tool, or of a list, union or context that has one."""
    if isinstance(hint, TypeAliasType):
        return _holds_tools(hint.__value__)
    kind = get_origin(hint) or hint
    if kind is Annotated:
        return _holds_tools(get_args(hint)[0])
    if kind is Literal or (inspect.isclass(kind) and issubclass(kind, Mapping)):
        return False
    if inspect.isclass(kind) and _is_tool_class(kind):
        return True
    return any(map(_holds_tools, get_args(hint)))


def _is_tool_class(kind: type) -> bool:
    callable_instances = kind is not type and "__call__" in dir(kind)
    return (
        issubclass(kind, Tool) or kind in _CONTEXTS or callable_instances or bool(bridge_for(kind))
    )
