"""Reaches an MCP server: starts its command, or connects to its URL."""

import asyncio
import logging
import os
import re
import shlex
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TextIO

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import Field, PositiveFloat

from ape import secrets
from ape.config import Config, Names, Section, Text
from ape.errors import Fault, InputError, describe

_LOG_TAIL = 1000
_HASTE_SECONDS = 0.3
# The SDK keeps the server's process to itself, so the log's first line tells its id.
_TELL_PID = [] if sys.platform == "win32" else ["/bin/sh", "-c", 'echo $$ >&2; exec "$@"', "sh"]

# Else each stray line that a server prints puts a traceback on the user's terminal.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())


class ServerSettings(Section):
    """The keys of a `[tools.X]` table that names an MCP server."""

    command: str | list[Text] | None = None
    """The command that starts the server, in the benchmark's folder. No shell reads it."""
    args: list[Text] = Field([])
    """Further arguments for `command`."""
    env: dict[str, Text] = Field({})
    """Variables for `command`, which inherits only the likes of PATH and HOME."""
    url: str | None = None
    """The server's Streamable HTTP endpoint, in place of a command."""
    headers: dict[str, Text] = Field({})
    """Headers for `url`."""
    only: Names | None = None
    """The server's tools that the model gets. By default, all."""
    prefix: str = ""
    """Put before each tool's name."""
    shared: bool = False
    """Whether all attempts use one session, and so see each other's state."""
    timeout: PositiveFloat = 300
    """Seconds for the server to start, and for each call."""


@asynccontextmanager
async def connect(settings: ServerSettings, config: Config) -> AsyncIterator[Client]:
    """A session with the server, or `Fault`. Any task may leave the context."""
    if bool(settings.command) == bool(settings.url):
        raise InputError("An MCP server needs either `command` or `url`.")
    connected: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
    over = asyncio.Event()

    # The SDK cancels the task that entered it when a connection breaks, so it gets its own.
    async def hold(log: TextIO) -> None:
        async with AsyncExitStack() as stack:
            connected.set_result(await _open(settings, config, log, stack))
            await over.wait()

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        holder = asyncio.create_task(hold(log))
        try:
            either: list[asyncio.Future[Any]] = [holder, connected]
            await asyncio.wait(either, timeout=settings.timeout, return_when="FIRST_COMPLETED")
            if not connected.done():
                raise _failure(settings, holder.exception() if holder.done() else None, log)
            yield connected.result()
        finally:
            over.set()
            if not connected.done():
                holder.cancel()
            await _wind_up(holder, log)


async def _wind_up(holder: asyncio.Task[None], log: TextIO) -> None:
    """The SDK gives a server some seconds to end, for which Ctrl-C cannot wait."""
    ended = asyncio.gather(holder, return_exceptions=True)
    task = asyncio.current_task()
    try:
        await asyncio.wait([ended], timeout=_HASTE_SECONDS if task and task.cancelling() else None)
    finally:
        if not holder.done():
            if (pid := _told_pid(log)).isdigit():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(int(pid), signal.SIGKILL)
            else:
                holder.cancel()
    await ended


def _told_pid(log: TextIO) -> bytes:
    return os.pread(log.fileno(), 20, 0).partition(b"\n")[0] if _TELL_PID else b""


async def _open(
    settings: ServerSettings, config: Config, log: TextIO, stack: AsyncExitStack
) -> Client:
    if settings.url:
        http = httpx2.AsyncClient(
            headers=_expanded(settings.headers, config), timeout=settings.timeout
        )
        transport = streamable_http_client(
            settings.url,
            http_client=await stack.enter_async_context(http),
            keep_open_on_network_error=True,
        )
    else:
        command = settings.command or []
        program, *args = _TELL_PID + (shlex.split(command) if isinstance(command, str) else command)
        server = StdioServerParameters(
            command=program,
            args=args + settings.args,
            env=_expanded(settings.env, config),
            cwd=config.folder,
        )
        transport = stdio_client(server, log)
    client = Client(transport, read_timeout_seconds=settings.timeout, validate_tool_results=False)
    return await stack.enter_async_context(client)


def _expanded(table: dict[str, str], config: Config) -> dict[str, str]:
    """Values with each `${NAME}` filled in from the environment, so that no key is in a config."""

    def fill(found: re.Match[str]) -> str:
        if (value := config.getenv(found[1])) is None:
            raise InputError(f"The environment variable {found[1]} is not set.")
        return value

    filled = {name: re.sub(r"\$\{(\w+)\}", fill, value) for name, value in table.items()}
    secrets.without_secrets(filled, "headers")  # it remembers those that are named like keys
    return filled


def _failure(settings: ServerSettings, error: BaseException | None, log: TextIO) -> Fault:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    reason = describe(error) if error else f"No reply in {settings.timeout:g} s"
    log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL, len(_told_pid(log))))
    said = log.read().strip().rpartition("\n")[2]
    return Fault(
        f"No session with the MCP server {settings.url or settings.command!r}. {reason}"
        + (f". It said: {said}" if said else "")
    )
