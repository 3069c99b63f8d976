"""The HTTP server in front of the workers."""

import asyncio
import ipaddress
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress

from aiohttp import web
from pydantic import ValidationError

from ape import json
from ape.errors import Fault, InputError
from ape.text import say
from ape_julia.pool import Pool
from ape_julia.protocol import Call, Outcome

LONGEST_REQUEST = 1_000_000
_BEAT_SECONDS = 1


async def serve(host: str, port: int, pool: Pool) -> None:
    """Answer calls until the process is told to stop."""
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    # A caller that hangs up cancels its handler, which frees the worker.
    runner = web.AppRunner(
        _application(pool, _is_local(host)),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.1,
    )
    async with AsyncExitStack() as stack:
        stack.push_async_callback(pool.close)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        site = web.TCPSite(runner, host, port, backlog=1024)
        try:
            await site.start()
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
            ) from None
        pool.start()
        try:
            await pool.check()
        except Fault as error:
            raise InputError(str(error)) from None
        say(f"Serving Julia on {host}:{runner.addresses[0][1]}. Workers: {pool.size}.")
        await asyncio.Future()


def _application(pool: Pool, local: bool) -> web.Application:
    @web.middleware
    async def guard(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        # A page can also reach loopback under its own host name, by changing its DNS record.
        rebound = local and not _is_local(request.host.rsplit(":", 1)[0].strip("[]"))
        if rebound or "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
            return _json({"error": "Requests from a web page are refused."}, 403)
        try:
            return await handler(request)
        except Fault as error:
            return _json({"error": str(error)}, 503)

    async def health(_: web.Request) -> web.Response:
        await pool.check()
        return _json({"status": "ok", "julia_workers": pool.size})

    async def execute(request: web.Request) -> web.StreamResponse:
        if request.content_type != "application/json":
            return _json({"error": "Send Content-Type: application/json."}, 415)
        try:
            call = Call.model_validate(json.loads(await request.read()))
        except ValidationError as error:
            problem = error.errors()[0]
            return _json({"error": f"{next(iter(problem['loc']), 'body')}: {problem['msg']}"}, 400)
        except ValueError as error:
            return _json({"error": f"The body is not JSON: {error}"}, 400)
        work = asyncio.create_task(pool.execute(call))
        try:
            return await _answer(request, work)
        finally:
            work.cancel()

    application = web.Application(middlewares=[guard], client_max_size=LONGEST_REQUEST)
    application.add_routes([web.get("/health", health), web.post("/execute", execute)])
    return application


async def _answer(request: web.Request, work: asyncio.Task[Outcome]) -> web.StreamResponse:
    """A slow call's JSON begins with spaces, so that a busy server is not taken for a dead one."""
    await asyncio.wait([work], timeout=_BEAT_SECONDS)
    if work.done():
        return _json(work.result())
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    with suppress(ConnectionError):  # the caller has hung up
        await response.prepare(request)
        while not work.done():
            await response.write(b" ")
            await asyncio.wait([work], timeout=_BEAT_SECONDS)
        try:
            await response.write(json.dumps(work.result()))
        except Fault as error:
            await response.write(json.dumps({"error": str(error)}))
    return response


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=json.dumps(value), status=status, content_type="application/json")


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
