"""Finds the marked parts of a reply: code fences, boxes and brackets. Each takes linear time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+)[ \t]*+([^\s`]*+)[^`]*+")
_FENCE_AFTER_PROSE = re.compile(r"[^`#]*[:.]\** ?()(```)(\w+)\s*")


class Block(NamedTuple):
    language: str
    code: str


def code_blocks(text: str) -> list[Block]:
    """The fenced blocks of Markdown. One that is never closed runs to the end."""
    blocks: list[tuple[str, list[str]]] = []
    fence = indent = ""
    for line in re.split(r"\r?\n", text):
        found = _FENCE.fullmatch(line)
        if not fence:
            if found := found or _FENCE_AFTER_PROSE.fullmatch(line):
                indent = found[1]
                fence = found[2]
                blocks.append((found[3].lower(), []))
        elif found and found[2].startswith(fence) and not found[3] and found[1] <= indent + "   ":
            fence = ""
        elif line.endswith(fence) and line.count(fence[0]) == len(fence) and not found:
            blocks[-1][1].append(line.removeprefix(indent).removesuffix(fence) + "\n")
            fence = ""
        else:
            blocks[-1][1].append(line.removeprefix(indent) + "\n")
    return [Block(language, "".join(lines)) for language, lines in blocks]


def last_box(text: str) -> tuple[int, str] | None:
    """The position and content of the last `\\boxed{...}` that is closed and not empty."""
    opened: list[int | None] = []
    last = None
    for found in re.finditer(r"(\\(?:boxed|fbox) ?\{\s*)|\\.|[{}]", text):
        if found[1] or found[0] == "{":
            opened.append(found.end() if found[1] else None)
        elif found[0] == "}" and opened and (start := opened.pop()) and start < found.start():
            last = (start, found.start())
    return last and (last[0], text[last[0] : last[1]].strip())


def bracketed(text: str) -> Iterator[str]:
    """The outermost `{...}` and `[...]`, from last to first. JSON's strings are passed over."""
    opened: list[int] = []
    spans: list[tuple[int, int]] = []
    for found in re.finditer(r'(?<=[\[{,:])\s*+"(?:[^"\\\n]|\\.)*+"|[\[\]{}]', text):
        if found[0] in ("[", "{"):
            opened.append(found.start())
        elif found[0] in ("]", "}") and opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, found.end()))
    return (text[start:end] for start, end in reversed(spans))
