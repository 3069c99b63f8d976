"""Makes a `Tool` of a LangChain tool. It is imported only when a benchmark has one."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import Tool as SimpleTool
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel

from ape.errors import InputError
from ape.tool import SchemaCache, Tool, validating


def from_langchain(tool: BaseTool, cache: SchemaCache) -> Tool:
    if not isinstance(tool, BaseTool):
        raise InputError(f"{type(tool).__name__} is no LangChain tool. Its `as_tool` makes one.")
    key = (type(tool).__qualname__, tool.name, tool.description)
    if key not in cache:
        cache[key] = convert_to_openai_function(tool), _is_bare_function(tool)
    schema, bare = cache[key]
    arguments = schema.get("parameters") or {"type": "object", "properties": {}}
    return Tool(tool.name, schema.get("description", ""), arguments, _call(tool, bare))


def _call(tool: Any, bare: bool) -> Callable[[dict[str, Any]], Any]:
    if bare:
        return validating(tool.coroutine or tool.func, tool.args_schema)
    if isinstance(tool, StructuredTool | SimpleTool):
        return tool.arun if tool.coroutine else tool.run
    call: Callable[..., Any] = tool.run if type(tool)._arun is BaseTool._arun else tool.arun
    return call


def _is_bare_function(tool: Any) -> bool:
    """Whether `@tool` added only a schema. LangChain's own call then just costs time."""
    if type(tool) is not StructuredTool or tool.response_format != "content":
        return False
    if tool.callbacks or tool.handle_tool_error or tool.handle_validation_error:
        return False
    model = tool.args_schema
    function = tool.coroutine or tool.func
    if not (function and isinstance(model, type) and issubclass(model, BaseModel)):
        return False
    return set(inspect.signature(function).parameters) == set(model.model_fields) == set(tool.args)
