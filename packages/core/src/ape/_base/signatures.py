"""What a function's signature and annotations say. Nothing else about a component is looked at."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters that can be given by name."""
    return {p.name: p for p in _all_parameters(function) if p.kind in _NAMED}


def required(function: Callable[..., Any]) -> list[str]:
    """The names of the parameters that have no default."""
    return [name for name, p in parameters(function).items() if p.default is p.empty]


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    """Whether the function has `**keywords`."""
    return any(p.kind is p.VAR_KEYWORD for p in _all_parameters(function))


def is_async(function: Any) -> bool:
    """Whether this is an `async` function, or an object whose `__call__` is one."""
    return inspect.iscoroutinefunction(_body(function))


def annotation(function: Callable[..., Any], name: str) -> Any:
    """The resolved annotation of a parameter or of `return`; `Any` if there is none.

    Raises NameError for a name that its module neither has nor imports for type checkers.
    """
    body = inspect.unwrap(_body(function))
    written = getattr(body, "__annotations__", {})
    if name not in written:
        return Any
    one = SimpleNamespace(__annotations__={name: written[name]})
    known = getattr(body, "__globals__", {})
    more = {variable.__name__: variable for variable in getattr(body, "__type_params__", ())}
    while True:
        try:
            return get_type_hints(one, known, more, include_extras=True)[name]
        except NameError as error:
            imported = _imported_for_typing(error.name or "", known)
            if not imported.keys() - more.keys():
                raise
            more |= imported


def classes(hint: Any) -> tuple[type, ...]:
    """The classes that an annotation admits. What `isinstance` cannot test admits anything."""
    origin = get_origin(hint)
    if isinstance(hint, TypeAliasType):
        return classes(hint.__value__)
    if origin is Annotated:
        return classes(get_args(hint)[0])
    if origin in (Union, UnionType):
        return tuple(found for member in get_args(hint) for found in classes(member))
    kind = type(None) if hint is None else origin or hint
    try:
        issubclass(object, kind)
    except TypeError:
        return (object,)
    if kind is float:
        return (float, int)
    return (object,) if kind is Any else (kind,)


def _body(function: Any) -> Any:
    while isinstance(function, partial):
        function = function.func
    if inspect.isroutine(function) or inspect.isclass(function) or not callable(function):
        return function
    return function.__call__


def _imported_for_typing(name: str, known: dict[str, Any]) -> dict[str, Any]:
    """Carry out the import of a name that stands under `if TYPE_CHECKING:`."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[known["__name__"]]))
    except (KeyError, OSError, TypeError):
        return {}
    imported: dict[str, Any] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [a for a in node.names if (a.asname or a.name).split(".")[0] == name]
            if node.names:
                exec(ast.unparse(node), dict(known), imported)
    return imported


def _all_parameters(function: Any) -> Iterable[inspect.Parameter]:
    # For a class without a constructor, `inspect` copies `sys.modules` and leaves it as garbage.
    constructor = (function.__init__, function.__new__) if inspect.isclass(function) else None
    if constructor == (object.__init__, object.__new__):
        return ()
    try:
        return inspect.signature(function).parameters.values()
    except ValueError:  # built-in types, such as int
        return ()
