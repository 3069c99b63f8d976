"""A scriptable chat-completions server on loopback, as strict about tool calls as real ones."""

import asyncio
import itertools
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web

_ids = itertools.count()
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


@dataclass
class Response:
    """`body` is JSON or raw bytes. `fault` is `reset`, `cut`, `stall`, `drip` or `hang`."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    fault: str | None = None


def say(content, *, finish="stop", usage=USAGE, delay=0.0, **more):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **more},
        "finish_reason": finish,
    }
    body = {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    return Response(body | ({"usage": usage} if usage else {}), delay=delay)


def call(*calls, content="", **more):
    """Each call is a name and its arguments. Text is sent as it is."""
    tool_calls = [
        {
            "id": f"c{next(_ids):08}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for name, a in calls
    ]
    return say(content, finish="tool_calls", tool_calls=tool_calls, **more)


def fail(status, message="It failed", code=None, headers=None):
    return Response(
        {"error": {"message": message, "type": code, "code": code}}, status, headers or {}
    )


def task(request):
    """The first thing that the user said."""
    return next(m["content"] for m in request["messages"] if m["role"] == "user")


def results(request):
    return [m["content"] for m in request["messages"] if m["role"] == "tool"]


def in_turn(*responses):
    """A script that gives these responses one after another, and then repeats the last."""
    queue = itertools.chain(responses, itertools.repeat(responses[-1]))
    return lambda request: next(queue)


def disorder(messages):
    """What a strict provider would refuse in this history, if anything."""
    unanswered, previous = set(), None
    for message in messages:
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a result without its call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "a call without its result"
        elif (previous, role) == ("tool", "user"):
            return "a user turn straight after a tool result"
        for tool_call in message.get("tool_calls") or ():
            json.loads(tool_call["function"]["arguments"])
            unanswered.add(tool_call["id"])
        previous = role
    return "a call without its result" if unanswered else None


class Endpoint:
    """`script` takes a request's JSON and gives a `Response`, or text to say."""

    def __init__(self, script, ssl=None):
        self.script = script
        self.requests, self.headers, self.refused = [], [], []
        self.in_flight = self.peak = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.port = self._wait(self._listen(ssl))
        self.url = f"{'https' if ssl else 'http'}://127.0.0.1:{self.port}/v1"

    def close(self):
        self._wait(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _listen(self, ssl):
        app = web.Application(client_max_size=1 << 30)
        app.router.add_post("/v1/chat/completions", self._handle)
        app.router.add_post("/v1/messages", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=ssl, backlog=4096).start()
        return self._runner.addresses[0][1]

    async def _handle(self, http):
        request = json.loads(await http.read())
        self.requests.append(request)
        self.headers.append(dict(http.headers))
        if problem := disorder(request["messages"]):
            self.refused.append(problem)
        response = fail(400, problem) if problem else self.script(request)
        response = say(response) if isinstance(response, str) else response
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            if response.delay or response.fault == "hang":
                await asyncio.sleep(response.delay or 3600)
            return await _send(http, response)
        finally:
            self.in_flight -= 1


async def _send(http, response):
    body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
    headers = {"Content-Type": "application/json"} | response.headers
    if not response.fault:
        return web.Response(body=body, status=response.status, headers=headers)
    stream = web.StreamResponse(headers=headers)
    if response.fault in ("cut", "stall"):
        stream.content_length = len(body)
        await stream.prepare(http)
        await stream.write(body[: len(body) // 2])
        await asyncio.sleep(3600 if response.fault == "stall" else 0)
    elif response.fault == "drip":
        await stream.prepare(http)
        for _ in range(3000):
            await stream.write(b"\n")
            await asyncio.sleep(0.02)
    http.transport.abort()
    return stream
