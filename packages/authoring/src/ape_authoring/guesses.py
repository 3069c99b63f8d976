"""Replies that solve nothing, put in a form that the benchmark's adapter accepts."""

import re

from ape.record import Status
from ape_authoring.dry import DryRun, Row

_SLOT = "\0"
_USUAL = (
    _SLOT,
    f"ANSWER: {_SLOT}",
    f"<answer>{_SLOT}</answer>",
    f"\\boxed{{{_SLOT}}}",
    f"#### {_SLOT}",
    f"```python\n{_SLOT}\n```",
    f'{{"answer": "{_SLOT}"}}',
)
_PLACEHOLDER = re.compile(r"<(?!/)[^<>\n]{1,40}>(?![^<\n]*</)|\.\.\.|…|\$[A-Z]+\b|\b[A-Za-z]\b")
_MOST_FORMS = 40
_NOTHING = ("", "[]", "{}", "()")


def forms(instructions: str) -> list[str]:
    """The usual ways to give an answer, then each line that may show the benchmark's own way."""
    shown = (_PLACEHOLDER.sub(_SLOT, line[:500]) for line in reversed(instructions.splitlines()))
    return list(dict.fromkeys([*_USUAL, *(line for line in shown if _SLOT in line)]))[:_MOST_FORMS]


async def accepted(dry: DryRun, row: Row, value: str, forms: list[str]) -> str | None:
    """The first reply holding this value that gets past the adapter."""
    for reply in (form.replace(_SLOT, value) for form in forms):
        record = await dry.grade(row, reply)
        # A line of the prompt may hold something else that the adapter takes for an answer.
        if record.status != Status.PARSING_FAILED and (value or record.solution in _NOTHING):
            return reply
    return None
