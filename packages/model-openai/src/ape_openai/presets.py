"""What differs between OpenAI-compatible servers."""

import os
from urllib.parse import urlsplit

from ape.config import Config
from ape.identity import without_port
from ape_openai.client import Client
from ape_openai.wire import Dialect

_OPENAI = Dialect(caps=(("max_completion_tokens",),))
_MISTRAL = Dialect(seed="random_seed", sends_back=())
_WITH_REASONING = Dialect(sends_back=(*Dialect().sends_back, "reasoning"))

# An unknown server may silently ignore either name for the cap, so it is offered both first.
_UNKNOWN = Dialect(
    caps=(("max_tokens", "max_completion_tokens"), ("max_completion_tokens",), ("max_tokens",))
)


class OpenAI(Client):
    address = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"
    needs_key = True

    @classmethod
    def identity(cls, config: Config) -> str | None:
        """The server, where it is the environment that names it."""
        address = config.getenv("OPENAI_BASE_URL")
        if not address or config.model.options.get("base_url"):
            return None
        return None if without_port(address) == without_port(cls.address) else without_port(address)

    def default_address(self) -> str:
        return os.environ.get("OPENAI_BASE_URL") or self.address

    def owns(self, address: str) -> bool:
        return address in (self.address, self.default_address().rstrip("/"))

    def adapt_to(self, address: str) -> None:
        known = {
            "api.openai.com": _OPENAI,
            "api.mistral.ai": _MISTRAL,
            "openrouter.ai": _WITH_REASONING,
        }
        self.dialect = known.get(urlsplit(address).hostname or "", _UNKNOWN)
        self.vendor = address


class Ollama(Client):
    address = "http://127.0.0.1:11434/v1"
    key_variable = "OLLAMA_API_KEY"
    dialect = _WITH_REASONING
    vendor = ""


class VLLM(Client):
    address = "http://127.0.0.1:8000/v1"
    key_variable = "VLLM_API_KEY"
    dialect = _WITH_REASONING
    vendor = ""


class LlamaCpp(Client):
    address = "http://127.0.0.1:8080/v1"
    key_variable = "LLAMA_API_KEY"
    vendor = ""


class OpenRouter(Client):
    address = "https://openrouter.ai/api/v1"
    key_variable = "OPENROUTER_API_KEY"
    needs_key = True
    dialect = _WITH_REASONING
    vendor = "openrouter"


class Mistral(Client):
    address = "https://api.mistral.ai/v1"
    key_variable = "MISTRAL_API_KEY"
    needs_key = True
    dialect = _MISTRAL
    vendor = "mistral"
