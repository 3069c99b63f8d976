"""Registers `.py` files as benchmarks, and the parts that run them."""

from ape.hooks import Component, Components, hookimpl


def _part(target: str, summary: str, name: str = "one-line") -> Components:
    return [Component(name, f"ape_simple.pipeline:{target}", summary, revision=1)]


@hookimpl
def ape_benchmark() -> Components:
    return _part("tables", "A Python file of one-line problems", ".py")


@hookimpl
def ape_dataset() -> Components:
    return _part("rows", "A row for each problem of a one-line file")


@hookimpl
def ape_schema() -> Components:
    return _part("schema", "The rows of a one-line file, and its functions")


@hookimpl
def ape_prompt() -> Components:
    return _part("prompt", "What a one-line problem asks")


@hookimpl
def ape_tool() -> Components:
    return _part("tools", "bash and the editor, for problems that use promptdir")


@hookimpl
def ape_adapter() -> Components:
    return _part("Adapter", "The tagged answer of a one-line problem, or its workspace")


@hookimpl
def ape_checker() -> Components:
    return _part("FunctionChecker", "Calls a one-line problem's function")
