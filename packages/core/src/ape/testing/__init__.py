"""For testing offline: a scripted model, and what plugins add, such as the conformance suites."""

from typing import Any

from ape._plugins.registry import installed
from ape.testing._scripted import ScriptedModel, Turn, call

__all__ = ["ScriptedModel", "Turn", "call"]


def __getattr__(name: str) -> Any:
    registry = installed()
    if name in registry.names("testing"):
        return registry.load("testing", name)
    problem = f"ape.testing has no {name!r}."
    if name.startswith("_") or not (why := registry.why_missing("testing", name)):
        raise AttributeError(problem)
    raise ImportError(problem + why)  # `from ... import` would drop an AttributeError's words
