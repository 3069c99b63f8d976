"""`ape.tools.Name` is the installed tool whose class or function has that name."""

from typing import Any

from ape._plugins.registry import installed
from ape.errors import InputError

__all__: list[str] = []


def __getattr__(name: str) -> Any:
    registry = installed()
    entries = {str(entry.component.target): entry for entry in registry.of_kind("tool")}
    claims = sorted(target for target in entries if target.endswith(f":{name}"))
    if len(claims) > 1:
        raise InputError(f"{name} is claimed by {' and '.join(claims)}. Name the one you want.")
    if claims:
        return entries[claims[0]].load()
    known = ", ".join(sorted(target.rpartition(":")[2] for target in entries)) or "none"
    raise AttributeError(
        f"No installed tool is called {name!r}. Installed: {known}."
        f"{registry.why_missing('tool', name)}"
    )
