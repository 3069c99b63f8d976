"""Finds a solver that a cap could not hold, where that is certain before the run."""

import ast
import textwrap
from contextlib import suppress
from typing import Any

from ape._base.own_code import code_used_by

_METERED = {"ask", "call", "spend"}


def calls_through_ape(solver: Any) -> bool:
    """Whether its author's code asks the attempt for a call anywhere."""
    return any(map(_is_metered, _nodes_of(solver)))


def never_calls_through_ape(solver: Any) -> bool:
    """Whether its author's code takes an attempt, asks it for no call, and hands it to no one."""
    nodes = _nodes_of(solver)
    only_read = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    return (
        any(isinstance(node, ast.arg) and node.arg == "attempt" for node in nodes)
        and all(id(use) in only_read for use in filter(_is_attempt, nodes))
        and not any(map(_is_metered, nodes))
    )


def why_no_cap_holds(solver: str) -> str:
    return (
        f"The solver {solver!r} calls no model through APE, so [run] max_cost and max_tokens "
        "cannot hold. Remove the cap, or count its calls with `attempt.spend`."
    )


def _nodes_of(solver: Any) -> list[ast.AST]:
    nodes: list[ast.AST] = []
    for piece in code_used_by(solver):
        with suppress(SyntaxError, ValueError):  # not every piece is code
            nodes += ast.walk(ast.parse(textwrap.dedent(piece.decode())))
    return nodes


def _is_metered(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in _METERED and _is_attempt(node.value)


def _is_attempt(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "attempt"
