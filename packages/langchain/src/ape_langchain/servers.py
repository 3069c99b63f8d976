"""Which server a chat model talks to, where the config does not say."""

from collections.abc import Iterable
from typing import Any

from ape.config import Config
from ape.identity import without_port

_PREFIXES = {"MISTRALAI": "MISTRAL", "GOOGLE_GENAI": "GOOGLE_GEMINI"}
_ENDINGS = ("BASE_URL", "API_BASE", "API_URL", "HOST")
_ADDRESS_FIELDS = ("base_url", "openai_api_base", "anthropic_api_url", "endpoint", "azure_endpoint")


def servers_of(package: str, config: Config) -> list[str] | None:
    """Those that the classes of a LangChain package would find in the environment."""
    if config.model.options.keys() & set(_ADDRESS_FIELDS):
        return None
    vendor = package.removeprefix("langchain_").upper()
    prefix = _PREFIXES.get(vendor, vendor)
    return _listed(config.getenv(f"{prefix}_{ending}") for ending in _ENDINGS)


def servers_in(chat: Any) -> list[str] | None:
    """Those of a finished chat model."""
    return _listed(getattr(chat, name, None) for name in _ADDRESS_FIELDS)


def _listed(addresses: Iterable[Any]) -> list[str] | None:
    return [without_port(text) for text in addresses if text and isinstance(text, str)] or None
