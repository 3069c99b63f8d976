"""Models and tools of other libraries, which a plugin makes into APE's."""

from pkgutil import resolve_name
from typing import Any, Protocol

from ape._plugins.registry import installed
from ape.config import Config, ModelSettings
from ape.model import Model
from ape.tool import SchemaCache, Tool


class Bridge(Protocol):
    """Converts another library's objects. The hook `ape_bridge` names one, often a module."""

    def as_model(self, thing: Any, settings: ModelSettings) -> Model:
        """A model from the library's class or object."""

    def as_tool(self, thing: Any, cache: SchemaCache) -> Tool:
        """A tool from the library's object."""

    def settings_of(self, thing: Any) -> dict[str, Any]:
        """What tells this object from others of its class, for the run's identity."""

    def identity(self, thing: Any, config: Config) -> Any:
        """What `identity` would say, if a model's class were one of APE's."""


def bridge_for(thing: Any) -> Bridge | None:
    """The bridge that knows this object or class."""
    target = installed().manager.hook.ape_bridge(thing=thing)
    return resolve_name(target) if target else None


def model_identity(model: Any, settings: ModelSettings, config: Config) -> Any:
    """What a model's class says that it depends on under these settings, such as its server."""
    config = config.model_copy(update={"model": settings})
    if bridge := bridge_for(model):
        return bridge.identity(model, config)
    identity = getattr(model, "identity", None)
    return identity(config) if callable(identity) else None
