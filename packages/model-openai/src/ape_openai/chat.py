"""The thin client for Chat Completions. It uses no SDK, since a served model can outrun one."""

import re
from collections.abc import Mapping
from typing import Any

from ape import json
from ape.errors import describe
from ape.model import BatchApi, Model, Reply, Request
from ape.provider import Rejected, Transient
from ape_clients.connection import Body, Connection
from ape_clients.exchange import Exchange
from ape_clients.replies import Json
from ape_openai.chat_reply import reply_in
from ape_openai.chat_stream import ChatStream
from ape_openai.chat_wire import request_body
from ape_openai.server import Server

# The cap's name was understood. Under the other name it might be ignored.
_ABOUT_VALUE = re.compile(r"too large|range|exceed|less than|at most|at least", re.I)
_ABOUT_STREAMS = re.compile(
    r"HTTP (4\d\d|501).*(stream_options|include_usage|streaming|\Wstream\W.*(not|un)|with stream)",
    re.I,
)


class ChatCompletions(Model):
    """It streams, and learns from a server's refusals which form of a request that takes."""

    path = "/chat/completions"
    speaks: tuple[str, ...] = ("chat",)

    def __init__(self, name: str, server: Server, options: dict[str, Any]) -> None:
        self._server = server
        self._url = server.at(self.path)
        self._headers = server.json_headers()
        extra = options.pop("extra_body", {})
        self.fixed = {"model": name} | options | extra
        self.dialect = server.dialect
        self._streaming: Json = {"stream": True} if self.fixed.pop("stream", True) else {}
        if self._streaming and self.dialect.stream_options:
            self._streaming["stream_options"] = {"include_usage": True}
        self._connection = Connection()

    def body(self, request: Request) -> Json:
        return request_body(self.fixed, request, self.dialect)

    async def complete(self, request: Request) -> Reply:
        body = self.body(request)
        try:
            return await self._post(body | self._streaming, request)
        except (Rejected, Transient) as error:
            refusal = str(error)
            if self._streaming and _ABOUT_STREAMS.search(refusal):
                # Rather than a stream without usage, and so without a cost.
                reply = await self._post(body, request)
                self._streaming = {}
                return reply
            if not (isinstance(error, Rejected) and self._has_another_cap(refusal, body)):
                raise
        return await self.complete(request)

    def batch_api(self) -> BatchApi | None:
        from ape_clients.sdk import http_client
        from ape_openai.batches import FileBatches
        from ape_openai.sdk import sdk_client

        def reply(sent: Json) -> Reply:
            return reply_in(json.dumps(sent))

        client = sdk_client(http_client(self._connection), self._server)
        return FileBatches(client, "/v1/chat/completions", self.body, reply)

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def _post(self, body: Json, request: Request) -> Reply:
        exchange = Exchange(request)
        reply = await exchange.settle(self._read(json.dumps(body), request, exchange))
        cap = body.get("max_tokens") or body.get("max_completion_tokens")
        # vLLM's stream gives `tool_calls` as the reason even for a call that was cut off.
        if cap and reply.message.tool_calls and reply.usage and reply.usage.output_tokens == cap:
            reply.finish = "length"
        return reply

    async def _read(self, body: bytes, request: Request, exchange: Exchange) -> Reply:
        response = await self._connection.open("POST", self._url, self._headers, body)
        try:
            arriving = Body(response, exchange)
            if response.status == 200 and arriving.is_stream:
                stream = ChatStream(request, exchange)
                while chunk := await arriving.read():
                    stream.feed(chunk)
                return stream.reply()
            data = await arriving.whole()
        except (LookupError, TypeError, AttributeError) as error:
            raise Transient(f"The provider's stream cannot be read: {describe(error)}") from None
        finally:
            if not response.closed:  # as it is once all its bytes have come
                response.release()
        if response.status == 200 and data.lstrip().startswith((b"data:", b":")):  # mislabelled
            stream = ChatStream(request, exchange)
            stream.feed(data)
            return stream.reply()
        return self._whole_reply(data, response.status, response.headers)

    def _whole_reply(self, data: bytes, status: int, headers: Mapping[str, str]) -> Reply:
        return reply_in(data, status, headers)

    def _has_another_cap(self, refusal: str, body: Json) -> bool:
        """Whether the cap has another name to try. Later calls use that at once."""
        if _ABOUT_VALUE.search(refusal):
            return False
        caps = self.dialect.caps
        sent = tuple(key for key in body if key in ("max_tokens", "max_completion_tokens"))
        if not any(name in refusal for name in sent):
            return False
        if sent == caps[0] and len(caps) > 1:
            self.dialect = self.dialect._replace(caps=caps[1:])
        return sent != self.dialect.caps[0]
