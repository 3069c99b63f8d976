"""Mathematical equality, decided by Math-Verify."""

import logging
import re
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from ape.checker import CheckResult, Failed, Passed
from ape.config import Config
from ape.errors import Fault, InputError
from ape.plugins import install_command
from ape_graders.markup import last_box
from ape_graders.numbers import value_of
from ape_graders.reference import ReferenceChecker, as_text, wrong

# The parser takes minutes over what a model that loops will write.
_LONGEST = 1000
_DEEPEST = 12
_LAST_VARIABLE = re.compile(r"(?<![A-Za-z])[A-Za-z]$")


class Math(ReferenceChecker):
    """Whether two LaTeX expressions, sets, intervals, equations or matrices are equal."""

    def __init__(self, config: Config, schema: type[BaseModel], field: str = "answer") -> None:
        super().__init__(config, schema, field)
        if not find_spec("math_verify"):
            raise InputError(
                "The checker 'math' needs Math-Verify. "
                f"Install it with: {install_command('math-verify')}"
            )
        # It warns that its own time limits are off. They would turn a slow machine into wrong
        # answers, and checker_timeout does their job.
        logging.getLogger("math_verify").setLevel(logging.ERROR)

    def check(self, data: Any, solution: Any) -> CheckResult:
        given = _bare(as_text(solution))
        depths = accumulate((mark in "([{") - (mark in ")]}") for mark in given)
        if len(given) > _LONGEST or max([given.count("|") // 2, *depths]) > _DEEPEST:
            return Failed("Too long or too deeply nested to be read")
        right = any(self._equal(data, _bare(text), given) for text in self.accepted(data))
        return Passed() if right else wrong(self.expected(data))

    def _equal(self, data: Any, expected: str, given: str) -> bool:
        numbers = value_of(expected), value_of(given)
        if expected == given or None not in numbers:
            return numbers[0] == numbers[1]
        # The library would drop the last letter of 2c or x + 2m as a unit.
        units = not any(map(_LAST_VARIABLE.search, (expected, given)))
        if not (target := _parse(expected, units)):
            raise Fault(self.unreadable(data, "LaTeX that can be read"))
        found = _parse(given, units)
        equal = import_module("math_verify").verify(target, found, 12, timeout_seconds=None)
        return equal and not _small_and_apart(target[0], found[0])


def _parse(text: str, units: bool) -> Any:
    library = import_module("math_verify")
    usual = library.LatexExtractionConfig(boxed_match_priority=0)
    return library.parse(
        f"\\boxed{{{text}}}",
        [replace(usual, normalization_config=replace(usual.normalization_config, units=units))],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )


def _small_and_apart(*sides: Any) -> bool:
    """The library rounds to a number of places, which makes all small numbers equal."""
    if not all(getattr(side, "is_number", False) for side in sides):
        return False
    a, b = (side.doit().evalf(30) for side in sides)
    if not (a.is_comparable and b.is_comparable):  # complex, or zero in disguise
        return False
    size = max(abs(a), abs(b))
    return bool(size < 1e-3 and abs(a - b) > size * 1e-9)


def _bare(text: str) -> str:
    """The mathematics alone, without the prose around a box or the marks of a formula."""
    if box := last_box(text):
        return box[1]
    return re.sub(r"^(?:\$\$?|\\[(\[])|(?:\$\$?|\\[)\]])$", "", text.strip()).strip()
