"""The model's tools: bash, str_replace_editor and python."""

import asyncio
import errno
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ape.attempt import Attempt
from ape.errors import Fault, InputError
from ape.tool import SchemaCache, Tool, ToolError, function_tool
from ape_workspace import editor
from ape_workspace.settings import settings_of
from ape_workspace.workspace import workspace_of

_SCHEMAS: SchemaCache = {}
# A script comes by stdin, since an argument can hold only 128 kB; the script's own stdin is empty.
_BASH = ["bash", "-c", 'exec 2>&1; IFS= read -rd "" _script; eval "$_script"']


class WorkspaceTools:
    """All three tools. The keywords are those of `[workspace]` that concern the sandbox."""

    names: ClassVar[tuple[str, ...]] = ("bash", "str_replace_editor", "python")

    def __init__(self, attempt: Attempt, **changes: Any) -> None:
        for key in changes.keys() & {"fixture", "keep", "parent", "folder", "max_workspace_mb"}:
            raise InputError(f"{key} holds for all tools: write it under [workspace].")
        self._attempt = attempt
        self._changes = changes
        self._settings = settings_of(attempt.config, **changes)

    async def __aenter__(self) -> list[Tool]:
        self._workspace = await workspace_of(self._attempt, resumable=True)
        if self.names != Editor.names:
            self._sandbox = await self._workspace.sandbox(**self._changes)
        tools = (function_tool(getattr(self, name), _SCHEMAS) for name in self.names)
        return [replace(tool, literal=True, on_resume="workspace") for tool in tools]

    async def __aexit__(self, *_: object) -> None:
        pass

    async def bash(self, command: str, timeout: Annotated[float, Field(gt=0)] | None = None) -> str:
        """Run a bash command in the workspace, and get its output. `timeout` is in seconds.

        Each call starts a new shell. Files in the workspace last; variables, /tmp and background
        processes do not.
        """
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        return await self._run(_BASH, command, timeout)

    async def python(self, code: str) -> str:
        """Run Python code in the workspace, and get what it prints.

        Each call starts a new interpreter. Files in the workspace last; variables do not.
        """
        return await self._run(["sh", "-c", 'exec "$0" -u - 2>&1', self._sandbox.python], code)

    async def str_replace_editor(
        self,
        command: Literal["view", "create", "str_replace", "insert"],
        path: str,
        file_text: str | None = None,
        old_str: str | None = None,
        new_str: str | None = None,
        insert_line: int | None = None,
        insert_text: str | None = None,
        view_range: list[int] | None = None,
    ) -> str:
        """View and edit files in the workspace, to which `path` is relative.

        `view` lists a folder, or shows a file's lines: all, or `view_range` [first, last].
        `create` writes `file_text`. `str_replace` replaces `old_str`, which must occur exactly
        once, with `new_str`. `insert` adds `new_str` after line `insert_line` (0 for the start).
        """

        def edit() -> str:
            file = self._workspace.locate(path)
            if file is None:
                raise ToolError(f"{path} leads outside the workspace.")
            if command == "view":
                return editor.view(file, view_range, self._settings.max_output)
            if command == "create":
                return editor.create(file, _needed("file_text", file_text))
            if command == "str_replace":
                return editor.replace(file, _needed("old_str", old_str), new_str or "")
            text = _needed("new_str", new_str if insert_text is None else insert_text)
            return editor.insert(file, _needed("insert_line", insert_line), text)

        try:
            async with self._workspace.lock:
                return await asyncio.to_thread(edit)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE):
                raise Fault(f"The workspace cannot be used: {error}") from error
            raise ToolError(f"{path}: {error.strerror}.") from error

    async def _run(self, argv: list[str], script: str, timeout: float | None = None) -> str:
        settings = self._settings
        seconds = min(timeout or settings.timeout, settings.timeout)
        result = await self._workspace.run(argv, self._sandbox, stdin=script, timeout=seconds)
        endings = {
            None: f"[exit status {result.code}]" if result.code else "",
            "time": f"[stopped: timed out after {seconds:g} seconds]",
            "memory": f"[stopped: it used more than {settings.memory_mb} MB of memory]",
            "processes": f"[stopped: it ran more than {settings.max_processes} processes]",
            "disk": f"[stopped: it added more than {settings.max_workspace_mb} MB of files]",
            "output": "[stopped: too much output]",
        }
        output = result.stdout + result.stderr
        ending = endings[result.limit]
        if output and ending:
            output = output.removesuffix("\n") + "\n"
        return output + ending or "[no output]"


class Bash(WorkspaceTools):
    """The tool `bash`."""

    names = ("bash",)


class Editor(WorkspaceTools):
    """The tool `str_replace_editor`."""

    names = ("str_replace_editor",)


class Python(WorkspaceTools):
    """The tool `python`."""

    names = ("python",)


def _needed[T](name: str, value: T | None) -> T:
    if value is None:
        raise ToolError(f"This command needs `{name}`.")
    return value
