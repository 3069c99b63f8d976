"""The HTTP connections of one model. Every client's bytes go through here."""

import asyncio
import socket
from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from ape import secrets
from ape.errors import Fault, describe
from ape.model import MAX_REPLY
from ape.provider import Transient, Unreachable
from ape_clients.exchange import Exchange

MAX_STREAM = 10 * MAX_REPLY
"""Bytes in one stream, which wraps each token in some hundreds of them."""

KEEPALIVE_SECONDS = 60
"""Routers forget a silent connection after a few minutes, and a model can think for longer."""

_SECONDS_TO_DRAIN = 1


class Connection:
    """Honours the proxy variables, keeps no cookies, and follows no redirect."""

    def __init__(self, proxy: str | None = None) -> None:
        # Once for each URL: aiohttp's own lookup starts a thread and reads .netrc for every call.
        self._proxy = cache(partial(_proxy_for, named=proxy))

    async def open(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        """The response, once its headers have come. Read it as a `Body`, and release it."""
        # The calls that are ready then go out back to back, which takes a sixth less CPU time.
        await asyncio.sleep(0)
        try:
            # A redirect could take the key to another host, and a session's own headers would
            # take it to the proxy.
            return await self._session.request(
                method,
                url,
                data=body,
                headers=headers,
                proxy=self._proxy(url),
                allow_redirects=False,
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            problem = f"Cannot connect to {url}: {error.__cause__ or error}"
            raise Unreachable(secrets.hide(problem)) from error
        except aiohttp.ClientError as error:
            raise _broken(error) from None

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
        )


class Lines:
    """Splits the bytes of a stream into whole lines."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk completes, without their ends."""
        self._unfinished.append(chunk)
        if b"\n" not in chunk:
            return []
        lines = b"".join(self._unfinished).split(b"\n")
        self._unfinished = [lines.pop()]
        return lines

    def rest(self) -> bytes:
        """What came after the last line's end."""
        return b"".join(self._unfinished)


def is_stream(headers: Mapping[str, str]) -> bool:
    """Whether a response is one. Some gateways send a whole reply, whatever they were asked."""
    return "eventstream" in headers.get("content-type", "").replace("-", "")


class Body:
    """A response's bytes as they come. Those of a model's call have a limit."""

    def __init__(self, response: aiohttp.ClientResponse, exchange: Exchange) -> None:
        self.is_stream = is_stream(response.headers)
        self._content = response.content
        self._exchange = exchange
        self._size = 0

    async def read(self) -> bytes:
        """The next bytes, or none at the end."""
        if self._content.at_eof():
            return b""
        if self._exchange.closed:
            return await self._drain()
        try:
            chunk = await self._content.readany()
        except aiohttp.ClientError as error:
            raise _broken(error) from None
        if request := self._exchange.request:
            if not self.is_stream and chunk.strip():  # white space only keeps a connection open
                request.hear("writing")
            self._size += len(chunk)
            if self._size > (limit := MAX_STREAM if self.is_stream else MAX_REPLY):
                raise Fault(f"The reply is over the limit of {limit:,} bytes")
        return chunk

    async def whole(self) -> bytes:
        """All that is left."""
        chunks = []
        while chunk := await self.read():
            chunks.append(chunk)
        return b"".join(chunks)

    async def _drain(self) -> bytes:
        """What follows a stream's close is read only so that the connection can be used again."""
        try:
            async with asyncio.timeout_at(self._drained_by):
                return await self._content.readany()
        except (TimeoutError, aiohttp.ClientError):
            return b""

    @cached_property
    def _drained_by(self) -> float:
        return asyncio.get_running_loop().time() + _SECONDS_TO_DRAIN


def _proxy_for(url: URL, named: str | None) -> str | None:
    proxies = {} if proxy_bypass(f"{url.host}:{url.port}") else getproxies()
    proxy = named or proxies.get(url.scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def _broken(error: aiohttp.ClientError) -> Transient:
    # The repr of these errors holds the request's headers; the text does not.
    return Transient(secrets.hide(f"The connection failed: {describe(error)}"))


def _kept_alive(address: Any) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # each system has two of them
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), KEEPALIVE_SECONDS)
    return made
