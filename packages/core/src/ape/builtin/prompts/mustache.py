"""Mustache, as its specification has it, except that nothing is escaped for HTML."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from ape.errors import InputError
from ape.json import MAX_NESTING

_STANDALONE = "#^/!>="
_REST_OF_LINE = re.compile(r"[ \t]*(\r?\n|\Z)")

MISSING = object()
"""The value of a name that no context has."""


class Tag(NamedTuple):
    """`kind` is `#`, `^` or `>`, or empty for a value."""

    kind: str
    name: str
    line: int
    indent: str = ""
    children: "list[str | Tag]" = []


def parse(template: str) -> list[str | Tag]:
    """The template as text and tags, with sections nested."""
    open_sections = [Tag("#", "", 0, children=[])]
    for token in _tokens(template):
        if isinstance(token, str) or token.kind in ("", ">"):
            open_sections[-1].children.append(token)
        elif token.kind != "/":
            section = token._replace(children=[])
            open_sections[-1].children.append(section)
            open_sections.append(section)
            if len(open_sections) > MAX_NESTING:
                raise InputError(f"sections are nested more than {MAX_NESTING} deep.")
        elif len(open_sections) == 1 or open_sections.pop().name != token.name:
            raise InputError(
                f"line {token.line} closes {token.name!r}, which is not the open section."
            )
    if len(open_sections) > 1:
        last = open_sections[-1]
        raise InputError(f"the section {last.name!r} of line {last.line} is never closed.")
    return open_sections[0].children


def _as_written(tag: Tag, value: Any) -> str:
    """The text that stands for a tag's value."""
    value = value.value if isinstance(value, Enum) else value
    return "" if value is None or value is MISSING else str(value)


def render(
    nodes: list[str | Tag],
    contexts: list[Any],
    partial: Callable[[str, str], list[str | Tag]],
    write: Callable[[Tag, Any], str] = _as_written,
) -> str:
    """`contexts` has the innermost last. `partial` gives a parsed partial for a name and indent."""
    parts = []
    for node in nodes:
        if isinstance(node, str):
            parts.append(node)
        elif node.kind == ">":
            parts.append(render(partial(node.name, node.indent), contexts, partial, write))
        elif not node.kind:
            parts.append(write(node, _look_up(node.name, contexts)))
        elif node.kind == "#":
            for item in _items(_look_up(node.name, contexts)):
                parts.append(render(node.children, [*contexts, item], partial, write))
        elif not _items(_look_up(node.name, contexts)):
            parts.append(render(node.children, contexts, partial, write))
    return "".join(parts)


def _items(value: Any) -> Sequence[Any]:
    """What a section is rendered for."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, list | tuple):
        return value
    return [value] if value and value is not MISSING else []


def indented(template: str, indent: str) -> str:
    """A partial that stands alone on its line is indented like its tag."""
    return re.sub(r"(?m)^(?=.)", indent, template) if indent else template


def _tokens(template: str) -> Iterator[str | Tag]:
    opener = "{{"
    closer = "}}"
    position = 0
    line = 1
    while (start := template.find(opener, position)) >= 0:
        line += template.count("\n", position, start)
        inside = start + len(opener)
        ending = "}" + closer if template.startswith("{", inside) else closer
        if (end := template.find(ending, inside)) < 0:
            raise InputError(f"the {opener} on line {line} is never closed.")
        body = template[inside:end].strip()
        text = template[position:start]
        after = end + len(ending)
        kind = body[0] if body[:1] and body[0] in _STANDALONE + "&{" else ""
        name = body[len(kind) :].strip()
        indent = text[len(text.rstrip(" \t")) :]
        begins_line = start == len(indent) or template[start - len(indent) - 1] == "\n"
        may_stand_alone = kind and kind in _STANDALONE and begins_line
        rest = _REST_OF_LINE.match(template, after) if may_stand_alone else None
        yield text[: len(text) - len(indent)] if rest else text
        if kind == "=":
            if len(pair := name.removesuffix("=").split()) != 2:
                raise InputError(f"line {line} must set two delimiters, as in {{{{=<% %>=}}}}.")
            opener, closer = pair
        elif kind != "!":
            yield Tag("" if kind in "&{" else kind, name, line, indent if rest else "")
        position = rest.end() if rest else after
        line += template.count("\n", start, position)
    yield template[position:]


def _look_up(name: str, contexts: list[Any]) -> Any:
    if name == ".":
        return contexts[-1]
    if "." in name:
        first, *rest = name.split(".")
        value = _look_up(first, contexts)
        for part in rest:
            value = MISSING if value is MISSING else _member(value, part)
        return value
    for context in contexts[::-1]:
        if (value := _member(context, name)) is not MISSING:
            return value
    return MISSING


def _member(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return value.get(name, MISSING)
    if name in getattr(value, "__pydantic_fields__", ()):  # the usual case, and quicker
        return getattr(value, name)
    if isinstance(value, Mapping):
        return value.get(name, MISSING)
    if isinstance(value, list | tuple) and name.isdecimal():
        return value[int(name)] if int(name) < len(value) else MISSING
    # Without this, {{title}} inside a list of strings would find the method str.title.
    if type(value).__module__ == "builtins" or name.startswith("_"):
        return MISSING
    if isinstance(own := getattr(type(value), name, None), property):
        return own.__get__(value)  # an AttributeError inside it is its author's to see
    member = getattr(value, name, MISSING)
    return MISSING if callable(member) else member
