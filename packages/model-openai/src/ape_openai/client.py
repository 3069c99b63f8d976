"""One call to a chat-completions endpoint."""

import re
from functools import cached_property
from typing import Any, ClassVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from ape import json, secrets
from ape.config import ModelSettings
from ape.errors import Fault, InputError, describe
from ape.model import MAX_REPLY, Model, Reply, Request
from ape.provider import Rejected, Transient, Unreachable, failure, key_from, refuse_near_misses
from ape_openai.wire import PARAMETERS, Dialect, billed, read_reply, request_body

# The cap's name was understood. Under the other name it might be ignored.
_ABOUT_VALUE = re.compile(r"too large|range|exceed|less than|at most|at least", re.I)


class Client(Model):
    """The base of the presets. Keys that it does not name go into each request's body."""

    address: ClassVar[str]
    key_variable: ClassVar[str]
    needs_key: ClassVar[bool] = False
    dialect = Dialect()

    def __init__(
        self,
        settings: ModelSettings,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: dict[str, str] | None = None,
        extra_body: dict[str, Any] | None = None,
        **sampling: Any,
    ) -> None:
        refuse_near_misses(sampling, [*PARAMETERS, "base_url", "api_key", "headers", "extra_body"])
        if not settings.name:
            raise InputError("The model has no name. Write --model provider:name, or [model] name.")
        for key, usual in (("stream", False), ("n", 1)):
            if sampling.get(key, usual) != usual:
                raise InputError(
                    f"[model] {key} is not supported. For repeats, set [run] runs_per_data."
                )
        address = (base_url or self.default_address()).rstrip("/")
        url = URL(address)
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError(f"[model] base_url = {address!r} must start with http:// or https://.")
        path = url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = url.with_path(path).with_query(url.query)
        self._headers = {"Content-Type": "application/json"}
        secret = api_key or self._key(settings, address)
        if secret and not url.user:
            self._headers["Authorization"] = f"Bearer {secret}"
        self._headers |= headers or {}
        self._body = {"model": settings.name} | sampling | (extra_body or {})
        # Looked up once: aiohttp's own lookup starts a thread and reads .netrc for every call.
        proxies = {} if proxy_bypass(f"{url.host}:{url.port}") else getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        self._proxy = proxy and (proxy if "://" in proxy else f"http://{proxy}")
        self._cap_choice = 0
        self.adapt_to(address)

    def default_address(self) -> str:
        return self.address

    def owns(self, address: str) -> bool:
        """Whether the preset's key may go to this address."""
        return True

    def adapt_to(self, address: str) -> None:
        """Set what depends on where the server is."""

    async def complete(self, request: Request) -> Reply:
        choice = self._cap_choice
        body = request_body(self._body, request, self.dialect, choice)
        status, data, headers = await self._post(json.dumps(body), request)
        if status == 200 and (reply := read_reply(data)):
            return reply
        text = data.decode(errors="replace")
        error = failure(status, text, headers)
        if isinstance(error, Transient):
            error.usage = billed(data)
        about_cap = (
            isinstance(error, Rejected)
            and any(n in body and n in text for n in self.dialect.caps[choice])
            and not _ABOUT_VALUE.search(text)
        )
        if about_cap and choice + 1 < len(self.dialect.caps):
            self._cap_choice = max(self._cap_choice, choice + 1)
            return await self.complete(request)
        raise error

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
            proxy=self._proxy,
        )

    async def _post(self, body: bytes, request: Request) -> tuple[int, bytes, Any]:
        try:
            # A redirect could take the key to another host, and a session's own headers would
            # take it to the proxy.
            async with self._session.post(
                self._url, data=body, headers=self._headers, allow_redirects=False
            ) as response:
                chunks = []
                size = 0
                content = response.content
                while not content.at_eof() and (chunk := await content.readany()):
                    chunks.append(chunk)
                    # Some gateways send white space to keep the connection open.
                    request.arriving = request.arriving or not chunk.isspace()
                    if (size := size + len(chunk)) > MAX_REPLY:
                        raise Fault(f"The reply is over the limit of {MAX_REPLY:,} bytes")
                return response.status, b"".join(chunks), response.headers
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unreachable(
                secrets.hide(f"Cannot connect to {self._url}: {error.__cause__ or error}")
            ) from error
        except aiohttp.ClientError as error:
            # The repr of these errors holds the request's headers; the text does not.
            raise Transient(secrets.hide(f"The connection failed: {describe(error)}")) from None

    def _key(self, settings: ModelSettings, address: str) -> str | None:
        if settings.api_key_env:
            return key_from(settings.api_key_env)
        try:
            return key_from(self.key_variable) if self.owns(address) else None
        except InputError:
            if self.needs_key and address == self.address:
                raise
            return None
