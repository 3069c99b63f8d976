"""A run's connection to a Julia server: ours, or another that speaks the protocol."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, Self

import aiohttp
from yarl import URL

from ape import json
from ape.errors import Fault, describe
from ape.model import MAX_REPLY
from ape.text import shorten
from ape.tool import ToolError
from ape_julia.protocol import PORT, Call, Outcome
from ape_workspace.deadline import deadline

_HEALTH_SECONDS = 30


class Client:
    def __init__(self, host: str, port: int) -> None:
        self._url = URL.build(scheme="http", host=host, port=port)
        self._checking = asyncio.Lock()
        self._up = False
        self.turn: AbstractAsyncContextManager[Any] = nullcontext()
        """Calls queue here rather than on the server, where the wait would count as silence."""

    async def __aenter__(self) -> Self:
        # A kept connection that the server has closed would look like an outage.
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        self._session = aiohttp.ClientSession(
            self._url, connector=connector, timeout=aiohttp.ClientTimeout()
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def check(self, seconds: float) -> None:
        """Raise `Fault` unless the server answers. Asks at first, and again after an outage."""
        async with self._checking:
            if self._up:
                return
            _, body = await self._request("GET", "/health", None, min(seconds, _HEALTH_SECONDS))
            try:
                self.turn = asyncio.Semaphore(max(json.loads(body)["julia_workers"], 1))
            except (ValueError, TypeError, KeyError):  # not ours, so see whether it runs Julia
                await self.execute(Call(code="1", timeout=min(seconds, _HEALTH_SECONDS)), seconds)
            self._up = True

    async def execute(self, call: Call, seconds: float) -> Outcome:
        """Run code, bearing at most `seconds` of silence."""
        status, body = await self._request("POST", "/execute", json.dumps(call), seconds)
        if status == 413:
            raise ToolError("The code is too long.")
        try:
            return Outcome.model_validate(json.loads(body))
        except ValueError:
            text = shorten(body.decode(errors="replace").strip(), 200)
            raise self._outage(f"HTTP {status}: {text}") from None

    async def _request(
        self, method: str, path: str, body: bytes | None, seconds: float
    ) -> tuple[int, bytes]:
        try:
            async with deadline(seconds):
                response = await self._session.request(
                    method,
                    path,
                    data=body,
                    headers={"Content-Type": "application/json"},
                    allow_redirects=False,
                )
            async with response:
                answer = bytearray()
                while chunk := await _next_chunk(response, seconds):
                    answer += chunk
                    if len(answer) > MAX_REPLY:
                        raise ToolError("The code printed too much.")
                return response.status, bytes(answer)
        except TimeoutError:
            raise self._outage(f"no answer in {seconds:g} s") from None
        except aiohttp.ClientConnectorError:
            raise self._outage("cannot connect") from None
        except aiohttp.ClientError as error:
            raise self._outage(describe(error)) from None

    def _outage(self, cause: str) -> Fault:
        self._up = False
        start = (
            "`ape julia serve` or `docker compose --profile julia up -d`"
            if self._url.port == PORT
            else f"`ape julia serve --port {self._url.port}`"
        )
        return Fault(f"No working Julia server at {self._url} ({cause}). Start one with {start}.")


async def _next_chunk(response: aiohttp.ClientResponse, seconds: float) -> bytes:
    async with deadline(seconds):
        return await response.content.readany()
