"""Speaks MCP for a set of problems."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from importlib.metadata import version
from typing import Any, TextIO

import anyio
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from ape import json, secrets
from ape.errors import InputError, Stopped, describe
from ape.messages import Message
from ape.record import Status
from ape.text import say, valid_text
from ape.tool import Tool, ToolError, error_text, function_tool
from ape_mcp.problems import Grade, Problems

_DETAILS = {
    Status.PASSED: "Correct",
    Status.PARSING_FAILED: "No usable answer",
    Status.TIMEOUT: "Out of time",
    Status.ERROR: "The benchmark failed. The server's log says why",
}


async def answer(problems: Problems, source: TextIO, sink: TextIO) -> None:
    """Answer a client until it closes its end."""
    own = _own_tools(problems)
    for name in own.keys() & problems.tools.keys():
        raise InputError(f"The benchmark has a tool named {name!r}, which `ape serve` needs.")

    async def list_tools(_: ServerRequestContext[Any], __: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=t["name"], description=t["description"], input_schema=t["parameters"]
                )
                for t in (*(tool.schema for tool in own.values()), *problems.tools.values())
            ]
        )

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name = params.name
        arguments = params.arguments or {}
        listed = dict(problems.tools)
        try:
            if name in own:
                said = await own[name].call({k: v for k, v in arguments.items() if v is not None})
            else:
                said = await problems.use(name, arguments)
        except (ToolError, ValidationError) as error:
            said = Message("tool", error_text(error), error=True)
        except (Stopped, InputError) as error:
            say(f"Error: {describe(error)}", err=True)
            said = Message("tool", "Error: the server cannot go on. Its log says why.", error=True)
        if problems.tools != listed:
            await context.session.send_tool_list_changed()
        text = secrets.hide_bytes(valid_text(said.content).encode()).decode()
        content = [types.TextContent(type="text", text=text), *map(_image, said.images)]
        return types.CallToolResult(content=content, is_error=said.error)

    server = Server(
        f"ape: {problems.run.config.name}",
        version=version("ape-eval-mcp"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    async with stdio_server(_lines(source), anyio.wrap_file(sink)) as (read, write):  # type: ignore[arg-type]
        await server.run(read, write, options)


def _own_tools(problems: Problems) -> dict[str, Tool]:
    async def list_problems() -> Message:
        """List the ids of the benchmark's problems."""
        return _json({"problems": [{"id": id, "name": id} for id in problems.ids]})

    async def setup_problem(problem_id: str = "") -> Message:
        """Begin an attempt at a problem, and get its task. An empty id means all problems."""
        tasks = await problems.setup(problem_id)
        texts = {id: _text(messages) for id, messages in tasks.items()}
        if len(texts) > 1:
            texts = {id: f"## {id}\n\n{text}" for id, text in texts.items()}
        images = tuple(url for messages in tasks.values() for m in messages for url in m.images)
        return Message("tool", "\n\n".join(texts.values()), images=images)

    async def grade_problem(transcript: str, problem_id: str = "") -> Message:
        """Grade the answer in `transcript`, and any files made. Only the first grade counts.

        An empty id means what was last set up.
        """
        grades = await problems.grade(transcript, problem_id)
        return _json(_report(grades), error=any(grade.status == Status.ERROR for grade in grades))

    return {f.__name__: function_tool(f) for f in (list_problems, setup_problem, grade_problem)}


def _report(grades: Sequence[Grade]) -> dict[str, Any]:
    total = sum(grade.weight for grade in grades)
    lines = [f"{grade.id}: " * (len(grades) > 1) + _details(grade) for grade in grades]
    return {
        "score": sum(grade.score * grade.weight for grade in grades) / total,
        "subscores": {grade.id: grade.score for grade in grades},
        "weights": {grade.id: grade.weight / total for grade in grades},
        "details": "\n".join(lines),
        "counted": all(grade.counted for grade in grades),
    }


def _details(grade: Grade) -> str:
    partly = grade.status == Status.FAILED and grade.score > 0
    details = "Partly correct" if partly else _DETAILS.get(grade.status, "Incorrect")
    return details if grade.counted else f"{details} (not counted in the score)"


def _json(value: Any, *, error: bool = False) -> Message:
    return Message("tool", json.dumps(value).decode(), error=error)


def _text(messages: Sequence[Message]) -> str:
    dialogue = any(message.role == "assistant" for message in messages)
    return "\n\n".join(f"{m.role}: {m.content}" if dialogue else m.content for m in messages)


def _image(url: str) -> types.ContentBlock:
    kind, inline, data = url.removeprefix("data:").partition(";base64,")
    if inline:
        return types.ImageContent(type="image", mime_type=kind, data=data)
    return types.TextContent(type="text", text=url)


async def _lines(source: TextIO) -> AsyncIterator[str]:
    """Unlike the SDK's own reader, a signal can end this one while it waits."""
    while line := await asyncio.to_thread(source.readline):
        yield line
