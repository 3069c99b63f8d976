"""What the checkers that compare with a field of the row have in common."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from ape import json
from ape.checker import Checker, CheckResult, Failed
from ape.config import Config
from ape.data import field_for
from ape.plugins import build
from ape.text import shorten
from ape_graders.adapters import reply_with


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON writes it."""
    plain = json.plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain).decode()


def wrong(expected: Any) -> CheckResult:
    return Failed(f"Expected {shorten(as_text(expected), 200)}")


class ReferenceChecker(Checker[Any, Any]):
    """Compares a solution with the reference answer in one field of the row."""

    def __init__(self, config: Config, schema: type[BaseModel], field: str = "answer") -> None:
        self._config = config
        self._field = field_for(schema, field, "[checker] field")

    @classmethod
    def validate(cls, config: Config, schema: type[Any]) -> Callable[[Any], None]:
        checker = build(cls, config.checker.options, "[checker]", config=config, schema=schema)
        return checker.read  # type: ignore[no-any-return]

    def read(self, data: Any) -> Any:
        """The reference in the form that `check` needs. Raises ValueError if it has none."""
        return self.accepted(data)

    def expected(self, data: Any) -> Any:
        """The reference answer. A row without one cannot be graded."""
        value = getattr(data, self._field)
        if value is None or (isinstance(value, str) and not value.strip()):
            raise ValueError(f"{self._field} is empty, so the checker has nothing to compare with")
        return value

    def accepted(self, data: Any) -> list[str]:
        """The right answers as text: a list holds several."""
        value = self.expected(data)
        if value == []:
            raise self.unreadable(data, "a list of one answer or more")
        return [as_text(item) for item in (value if isinstance(value, list) else [value])]

    def unreadable(self, data: Any, wanted: str) -> ValueError:
        value = shorten(repr(getattr(data, self._field)), 200)
        return ValueError(f"{self._field} = {value} is not {wanted}")

    def reference(self, data: Any) -> str | None:
        return reply_with(self.accepted(data)[0], self._config)
