"""Registers the suites, which are reached as `ape.testing.<Kind>Suite`."""

from ape.hooks import Component, Components, hookimpl

_KINDS = {
    "input": ("benchmark", "dataset", "schema", "prompt", "section"),
    "solving": ("model", "tool", "middleware", "solver"),
    "grading": ("adapter", "checker"),
    "running": ("sink", "executor", "command"),
}


@hookimpl
def ape_testing() -> Components:
    for module, kinds in _KINDS.items():
        for kind in kinds:
            name = f"{kind.title()}Suite"
            yield Component(name, f"ape_conformance.{module}:{name}", f"Tests for any {kind}")
