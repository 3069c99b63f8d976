"""What the providers that speak OpenAI's formats share: their keys, and the choice of a format."""

import re
from collections.abc import Coroutine
from functools import cached_property
from typing import Any, ClassVar

from yarl import URL

from ape.config import ModelSettings
from ape.errors import InputError
from ape.model import Cache, Model, Reply, Request
from ape.provider import refuse_near_misses
from ape.text import nearest
from ape_clients.replies import without
from ape_clients.settings import (
    EFFORTS,
    checked_address,
    effort_of,
    key_of,
    options_of,
)
from ape_openai import chat_wire, responses_wire
from ape_openai.chat import ChatCompletions
from ape_openai.marks import AUTOMATIC, MARKED, bills_writes
from ape_openai.server import Dialect, Server

_SPELLINGS = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "random_seed": "seed",
}
_OWN_KEYS = ("api", "base_url", "api_key", "headers", "extra_body")


class Preset(Model):
    """Keys of `[model]` that it does not use itself go into each request's body."""

    address: ClassVar[str]
    key_variable: ClassVar[str]
    needs_key: ClassVar[bool] = True
    is_openais: ClassVar[bool] = False
    """Whether what the environment holds for OpenAI is meant for this provider."""
    dialect = Dialect()
    cache: Cache | None = AUTOMATIC
    prefers_responses = False

    def __init__(self, settings: ModelSettings, **_keys: Any) -> None:
        known = [*chat_wire.PARAMETERS, *responses_wire.PARAMETERS, *_SPELLINGS, *_OWN_KEYS]
        refuse_near_misses(settings.options, known)
        options = options_of(settings, _SPELLINGS)
        address = checked_address(options.pop("base_url", None) or self.default_address())
        url = self.base_of(URL(address))
        self.adapt_to(url)
        key = options.pop("api_key", None) or self._key(settings, address)
        headers = options.pop("headers", {})
        is_trusted = self.is_openais and self.owns(address)
        self._name = settings.name
        self._server = Server(url, key, headers, self.dialect, is_trusted)
        self._options = without(["api"], options)
        is_openai = self.prefers_responses or options.get("api") == "responses"
        sets_cache_itself = "prompt_cache_options" in {*options, *options.get("extra_body", ())}
        if is_openai and bills_writes(settings.name) and not sets_cache_itself:
            options["prompt_cache_options"] = {"mode": "explicit"}  # only what is marked
            self.cache = MARKED
        self.gives_likelihoods = not self.prefers_responses
        # Many servers of Chat Completions have Responses too, which an agent may insist on.
        may_respond = "api" not in options and _fits_responses(options)
        self.api = self._api(options)
        self.speaks = (*self.api.speaks, *(["responses"] if may_respond else []))
        self._relays: dict[str, Model] = {}

    def default_address(self) -> str:
        return self.address

    def base_of(self, url: URL) -> URL:
        """An address as it may be written, up to where the paths of the formats begin."""
        path = re.sub(r"(?:(?:/chat)?/completions|/responses)?/*$", "", url.path, count=1)
        return url.with_path(path).with_query(url.query)

    def owns(self, address: str) -> bool:
        """Whether the preset's key may go to this address."""
        return True

    def adapt_to(self, url: URL) -> None:
        """Set what depends on where the server is."""

    def complete(self, request: Request) -> Coroutine[Any, Any, Reply]:
        if request.continuations:
            return self._likelihoods.complete(request)
        if request.verbatim:
            return self._relay(request.verbatim.api).complete(request)
        return self.api.complete(request)

    def _relay(self, api: str) -> Model:
        """A client for another program's requests. It leaves the provider's cache to them."""
        if api not in self._relays:
            from ape_openai.chat_relay import ChatRelay

            self._relays[api] = (
                ChatRelay(self._name, self._server, dict(self._options))
                if api == "chat"
                else self._api(self._options | {"api": api})
            )
        return self._relays[api]

    @cached_property
    def _likelihoods(self) -> Model:
        from ape_openai.likelihoods import Likelihoods

        return Likelihoods(self._name, self._server, self._options.get("extra_body", {}))

    async def aclose(self) -> None:
        if "_likelihoods" in vars(self):
            await self._likelihoods.aclose()
        for client in (*self._relays.values(), self.api):
            await client.aclose()

    def _api(self, options: dict[str, Any]) -> Model:
        fits = _fits_responses(options)
        api = options.pop("api", "responses" if self.prefers_responses and fits else "chat")
        if api == "chat":
            if nearest(str(options.get("reasoning_effort", "")), EFFORTS, cutoff=0.7):
                options["reasoning_effort"] = effort_of(options)  # servers have other words too
            return ChatCompletions(self._name, self._server, options)
        if api == "completions":
            from ape_openai.completions import Completions

            return Completions(self._name, self._server, options)
        if api != "responses":
            raise InputError(f'[model] api is "responses", "chat" or "completions", not {api!r}.')
        from ape_openai.responses import Responses

        return Responses(self._name, self._server, options)

    def _key(self, settings: ModelSettings, address: str) -> str | None:
        variables = [self.key_variable] if self.owns(address) else []
        return key_of(settings, variables, needed=self.needs_key and address == self.address)


def _fits_responses(options: dict[str, Any]) -> bool:
    return responses_wire.takes({**options, **options.get("extra_body", {})})
