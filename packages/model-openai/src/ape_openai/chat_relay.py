"""Chat Completions for a request that another program wrote, and whose reply it reads."""

from collections.abc import Mapping
from contextlib import suppress

from ape import json
from ape.model import Reply, Request
from ape_clients.exchange import Exchange
from ape_clients.relaying import as_relayed, with_settings
from ape_clients.replies import Json, without
from ape_openai.chat import ChatCompletions
from ape_openai.chat_reply import reply_in
from ape_openai.chat_wire import settings_for

_CAPS = ("max_tokens", "max_completion_tokens")
_STREAMING = ("stream", "stream_options")


class ChatRelay(ChatCompletions):
    """It streams only if the program does, and keeps the reply as it came."""

    def body(self, request: Request) -> Json:
        assert request.verbatim
        body = without(_STREAMING, request.verbatim.body)
        configured = settings_for(self.fixed, request, self.dialect)
        names = self.dialect.caps[0]
        if configured.keys() & _CAPS:
            body = without(_CAPS, body)
        elif (cap := _cap_of(body)) and body.keys().isdisjoint(names):
            body = without(_CAPS, body) | dict.fromkeys(names, cap)
        return with_settings(body, configured)

    def _has_another_cap(self, refusal: str, body: Json) -> bool:
        return bool(_cap_of(self.fixed)) and super()._has_another_cap(refusal, body)

    async def _post(self, body: Json, request: Request) -> Reply:
        assert request.verbatim
        if not _can_stream(request.verbatim.body):
            body = without(_STREAMING, body)
        return await super()._post(body, request)

    async def _read(self, body: bytes, request: Request, exchange: Exchange) -> Reply:
        exchange.events = []
        reply = await super()._read(body, request, exchange)
        return as_relayed(reply, exchange.events) if exchange.events else reply

    def _whole_reply(self, data: bytes, status: int, headers: Mapping[str, str]) -> Reply:
        readable = _with_only_functions(data) if status == 200 else data
        return as_relayed(reply_in(readable, status, headers), json.loads(data))


def _can_stream(asked: Json) -> bool:
    """`ChatStream` reads one choice, with calls of functions."""
    has_others = "functions" in asked or any("custom" in tool for tool in asked.get("tools") or ())
    return bool(asked.get("stream")) and (asked.get("n") or 1) == 1 and not has_others


def _with_only_functions(data: bytes) -> bytes:
    """A completion in which custom tools and the old `function_call` read as other calls do."""
    if b'"custom"' not in data and b'"function_call"' not in data:
        return data
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        sent = json.loads(data)
        said = sent["choices"][0]["message"]
        if said.get("function_call"):
            said["tool_calls"] = [{"function": said["function_call"]}]
        for call in said.get("tool_calls") or ():
            if custom := call.get("custom"):
                call["function"] = {"name": custom["name"], "arguments": {"input": custom["input"]}}
        return json.dumps(sent)
    return data


def _cap_of(body: Json) -> int | None:
    return next(filter(None, map(body.get, _CAPS)), None)
