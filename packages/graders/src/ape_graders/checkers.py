"""The checkers for text, numbers and choices."""

import re
import unicodedata
from contextlib import suppress
from fractions import Fraction
from string import ascii_uppercase
from typing import Any

from pydantic import BaseModel

from ape import json
from ape.checker import CheckResult, Failed, Passed
from ape.config import Config
from ape.data import field_for
from ape.errors import InputError
from ape_graders.adapters import reply_with
from ape_graders.letters import chosen
from ape_graders.numbers import only_number
from ape_graders.reference import ReferenceChecker, as_text, wrong


class Exact(ReferenceChecker):
    """The same text, apart from the space around it; or the same JSON value."""

    def __init__(
        self,
        config: Config,
        schema: type[BaseModel],
        field: str = "answer",
        ignore_case: bool = False,
    ) -> None:
        super().__init__(config, schema, field)
        if not isinstance(ignore_case, bool):
            raise InputError(f"ignore_case must be true or false, not {ignore_case!r}.")
        self._ignore_case = ignore_case

    def read(self, data: Any) -> Any:
        return self.expected(data)  # as JSON, an empty list is an answer

    def check(self, data: Any, solution: Any) -> CheckResult:
        expected = self.expected(data)
        if isinstance(solution, str):
            options: list[Any] = self.accepted(data) if expected != [] else []
        else:
            options = [expected]
            if isinstance(expected, str):  # a table holds JSON as text
                with suppress(ValueError):
                    options = [json.loads(expected)]
        given = self._comparable(json.plain(solution))
        right = any(given == self._comparable(json.plain(option)) for option in options)
        return Passed() if right else wrong(expected)

    def reference(self, data: Any) -> str | None:
        if self._config.adapter.callable == "json":
            return reply_with(as_text(self.expected(data)), self._config)
        return super().reference(data)

    def _comparable(self, value: Any) -> Any:
        if isinstance(value, str):
            text = unicodedata.normalize("NFC", value.strip().replace("\r\n", "\n"))
            return text.casefold() if self._ignore_case else text
        if isinstance(value, dict):
            return {key: self._comparable(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._comparable(item) for item in value]
        return (isinstance(value, bool), value)  # to Python, True equals 1


class Number(ReferenceChecker):
    """The same number, in exact arithmetic, or one within either tolerance."""

    def __init__(
        self,
        config: Config,
        schema: type[BaseModel],
        field: str = "answer",
        tolerance: float = 0,
        relative_tolerance: float = 0,
    ) -> None:
        super().__init__(config, schema, field)
        for value in (tolerance, relative_tolerance):
            if type(value) not in (int, float) or not 0 <= value < float("inf"):
                raise InputError(f"A tolerance must be a number of 0 or more, not {value!r}.")
        self._absolute = Fraction(str(tolerance))
        self._relative = Fraction(str(relative_tolerance))

    def read(self, data: Any) -> list[Any]:
        targets = [only_number(text) for text in self.accepted(data)]
        if None in targets:
            raise self.unreadable(data, "one number, such as 1,234.5")
        return targets

    def check(self, data: Any, solution: Any) -> CheckResult:
        given = only_number(as_text(solution))
        for target in self.read(data):
            allowed = max(self._absolute, self._relative * abs(target))
            if given is not None and abs(given - target) <= allowed:
                return Passed()
        return Failed("Not one plain number") if given is None else wrong(self.expected(data))


class Choice(ReferenceChecker):
    """The same letters. The reference is a letter, a position, or the text of one of `choices`."""

    def __init__(
        self,
        config: Config,
        schema: type[BaseModel],
        field: str = "answer",
        first_index: int | None = None,
        choices: str | None = None,
    ) -> None:
        super().__init__(config, schema, field)
        if first_index not in (None, 0, 1):
            raise InputError(f"first_index is the number of choice A: 0 or 1, not {first_index!r}.")
        self._first = first_index
        self._choices = choices and field_for(schema, choices, "[checker] choices")

    def check(self, data: Any, solution: Any) -> CheckResult:
        expected = self.read(data)
        return Passed() if chosen(as_text(solution)) == expected else wrong(expected)

    def reference(self, data: Any) -> str | None:
        return reply_with(self.read(data), self._config)

    def read(self, data: Any) -> str:
        return ", ".join(
            sorted({x for text in self.accepted(data) for x in self._letters(data, text)})
        )

    def _letters(self, data: Any, text: str) -> list[str]:
        text = text.strip()
        if self._choices:
            listed = getattr(data, self._choices)
            if isinstance(listed, str):  # a table holds JSON as text
                with suppress(ValueError):
                    listed = json.loads(listed)
            if not isinstance(listed, list) or len(listed) > len(ascii_uppercase):
                raise ValueError(f'{self._choices} must list up to 26 choices, as in ["a", "b"]')
            texts = [as_text(item).strip() for item in listed]
            if texts.count(text) != 1:
                raise self.unreadable(data, f"exactly one item of the list {self._choices}")
            return [ascii_uppercase[texts.index(text)]]
        if self._first is not None:
            if not (text.isdecimal() and 0 <= int(text) - self._first < len(ascii_uppercase)):
                raise self.unreadable(data, f"a position from {self._first}")
            return [ascii_uppercase[int(text) - self._first]]
        if not re.fullmatch(r"\(?[A-Za-z][).]?(?:[, ]+[A-Za-z])*", text):
            raise self.unreadable(
                data, "a letter. For a position set [checker] first_index; for text, choices"
            )
        return re.findall("[A-Z]", text.upper())
