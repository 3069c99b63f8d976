"""The ready adapters. Each takes the last answer in a reply, since a model may correct itself."""

import re
from itertools import chain
from typing import Any

from ape.config import Config
from ape.errors import InputError, Unparsed
from ape.json import dumps, loads
from ape_graders.letters import chosen
from ape_graders.markup import bracketed, code_blocks, last_box
from ape_graders.numbers import first_term, terms

# A label, and then a number that is not the first of a numbered list or of a heading.
_ANSWER_LINE = re.compile(
    r"(?:(?:\banswer(?:[* ]{0,3}:| is:?)|^[#* ]++(?:final )?answer(?=[* \r]*$))"
    r"[ *]*+(?:\s++(?!1[.)] ))?|^#### *+(?=\S+$))"
    r"(?=(?:about |approximately )?[-\u2212<$€£¥₹~≈*_`\"\\(]{0,6}\.?\d)(.*)",
    re.IGNORECASE | re.MULTILINE,
)
_SHORT_NAMES = {"py": "python", "python3": "python", "js": "javascript", "c++": "cpp", "sh": "bash"}
_ASIDES = ("", "text", "txt", "plaintext", "output", "console", "shell", "bash")
_DEFINITION = re.compile(r"^(?:async |pub |export )?(?:def|class|fn|func|function) ", re.MULTILINE)
_CITATION = re.compile(r"\[[\d, ]*\]")


def tags(answer: str, tag: str = "answer") -> str:
    """What the last `<tag>...</tag>` holds."""
    name = re.escape(tag := tag.strip("</>"))
    found: list[str] = re.findall(rf"<{name}>((?:(?!</?{name}>).)*+)</{name}>", answer, re.I | re.S)
    if not found:
        raise Unparsed(f"The reply has no <{tag}>...</{tag}>")
    return found[-1].strip()


class Regex:
    """The last match of a pattern: the first group that took part in it, or else all of it."""

    def __init__(self, pattern: str) -> None:
        try:
            self._pattern = re.compile(pattern, re.MULTILINE)
        except (re.error, TypeError) as error:
            raise InputError(f"pattern = {pattern!r} is not a regex: {error}.") from None

    def __call__(self, answer: str) -> str:
        matches = [found for found in self._pattern.finditer(answer) if found[0]]
        if not matches:
            raise Unparsed(f"Nothing in the reply matches {self._pattern.pattern}")
        groups = (group for group in matches[-1].groups() if group is not None)
        return next(groups, matches[-1][0]).strip()


def last_number(answer: str) -> str:
    """The last number in the reply."""
    if found := terms(answer):
        return found[-1]
    raise Unparsed("The reply has no number")


def final_number(answer: str) -> str:
    """The number in the last box or straight after `Answer:`, or else the last in the reply."""
    labelled = [(found.start(1), found[1]) for found in _ANSWER_LINE.finditer(answer)]
    start, marked = labelled[-1] if labelled else (-1, "")
    if (box := last_box(answer)) and box[0] > start and terms(box[1]):
        marked = re.split(":[ }]", box[1])[-1]
    marked = re.sub(r" \([^()]*\)", "", marked)  # a remark, as in "18 (9 x 2 = 18)"
    return first_term(marked.rpartition("=")[2]) or last_number(answer)


def boxed(answer: str) -> str:
    """What the last `\\boxed{...}` holds."""
    if box := last_box(answer):
        return box[1]
    raise Unparsed("The reply has no \\boxed{...}")


def choice(answer: str) -> str:
    """The chosen letter."""
    if letters := chosen(answer):
        return letters
    raise Unparsed("The reply does not choose one letter")


def json(answer: str, key: str | None = None) -> Any:
    """The reply, its last code block or its last brackets as JSON; or one key of that."""
    blocks = (block.code for block in reversed(code_blocks(answer)))
    spans = sorted(bracketed(answer), key=lambda span: bool(_CITATION.fullmatch(span)))
    for text in chain([answer], blocks, spans):
        try:
            value = loads(text)
        except ValueError:
            continue
        if key is None:
            return value
        if isinstance(value, dict) and key in value:
            return value[key]
    raise Unparsed("The reply has no JSON" + (f" object with the key {key!r}" if key else ""))


def code(answer: str, language: str | None = None) -> str:
    """The last code block that is not just a use or an output. A reply without fences is code."""
    blocks = code_blocks(answer)
    if not blocks:
        return answer
    wanted = (language or "").lower()
    wanted = _SHORT_NAMES.get(wanted, wanted)
    named = [(_SHORT_NAMES.get(name, name), text) for name, text in blocks]
    ranked = [
        (name == wanted if wanted else name not in _ASIDES, bool(_DEFINITION.search(text)), n, text)
        for n, (name, text) in enumerate(named)
        if not wanted or name in (wanted, "")
    ]
    if not ranked:
        raise Unparsed(f"The reply has no block of {language}")
    return max(ranked)[-1]


def reply_with(solution: str, config: Config) -> str | None:
    """A reply in which the config's adapter finds this solution, if that adapter is a ready one."""
    options = config.adapter.options
    match config.adapter.callable:
        case "text" | "last-number" | "final-number" | "choice":
            return solution
        case "tags":
            return "<{0}>{1}</{0}>".format(options.get("tag", "answer"), solution)
        case "boxed":
            return f"\\boxed{{{solution}}}"
        case "code":
            return f"````\n{solution}\n````"
        case "json":
            try:
                value = loads(solution)
            except ValueError:
                value = solution
            return dumps({options["key"]: value} if "key" in options else value).decode()
    return None
