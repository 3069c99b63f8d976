"""An `ape.plugins.Bridge` for LangChain. A run with only its tools need not import its models."""

from typing import Any

from ape.config import Config, ModelSettings
from ape.model import Model
from ape.tool import SchemaCache, Tool
from ape_langchain.servers import servers_in, servers_of


def as_model(thing: Any, settings: ModelSettings) -> Model:
    from ape_langchain.model import LangChainModel

    return LangChainModel(settings, thing)


def as_tool(thing: Any, cache: SchemaCache) -> Tool:
    from ape_langchain.tool import from_langchain

    return from_langchain(thing, cache)


def settings_of(thing: Any) -> dict[str, Any]:
    described = getattr(thing, "_identifying_params", None)
    return described if isinstance(described, dict) else {}


def identity(thing: Any, config: Config) -> list[str] | None:
    if isinstance(thing, type):
        return servers_of(thing.__module__.partition(".")[0], config)
    return servers_in(thing)
