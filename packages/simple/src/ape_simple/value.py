"""What `promptval` returns: the model's text, which also acts as the number that it spells."""

import math
import operator
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

from ape import json
from ape.text import shorten
from ape_graders.numbers import value_of

_WRAPPED = re.compile(r"(\*\*|[`\"'$])(.+)\1|\\boxed\{(.+)\}", re.S)
_CURRENCY = re.compile(r"^([-+]?)\\?[$€£¥₹]")
_FRACTION = re.compile(r"^(-?)\\[dt]?frac\{([^{}]+)\}\{([^{}]+)\}$")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_ROUNDING = 1e-14  # lets 0.3 equal an author's 0.1 + 0.2


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def forward(self: "Value", other: Any) -> Any:
        if isinstance(other, str):
            return operation(str(self), str(other))
        return operation(self.number, other)

    def reflected(self: "Value", other: Any) -> Any:
        return operation(other, str(self) if isinstance(other, str) else self.number)

    return forward, reflected


class Value(str):
    """An answer. `str(value)` is its exact text, and nothing in it is ever evaluated."""

    _key: Hashable = None
    _hashed = _found = False

    @property
    def number(self) -> int | float:
        """The number that the whole answer spells, or `ValueError`."""
        number = self._exact()
        if number is None:
            raise ValueError(f"{shorten(self, 200)!r} is not a number")
        return number.numerator if number.denominator == 1 else float(number)

    def __eq__(self, other: object) -> bool:
        equal = self._equals(other)
        if equal and self._hashed and isinstance(other, str | Real | Decimal):
            self._found |= hash(other) == hash(self)
        return equal

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        self._hashed = True
        return str.__hash__(self) if self._key is None else hash(self._key)

    def _equals(self, other: object) -> bool:
        if isinstance(other, str):
            return _plain(self).casefold() == _plain(other).casefold()
        if isinstance(other, bool):
            return _TRUTHS.get(_plain(self).casefold()) is other
        if isinstance(other, list | tuple):
            items = _items(self, "[]", "()")
            return len(items) == len(other) and all(map(operator.eq, items, other))
        if isinstance(other, set | frozenset):
            items = _items(self, "[]", "()", "{}")
            wanted = list(other)
            return all(item in wanted for item in items) and all(item in items for item in wanted)
        if isinstance(other, dict):
            with suppress(ValueError):
                return bool(json.loads(_plain(self)) == other)
        if (number := self._exact()) is None:
            return self._equals(str(other))  # such as a date
        if isinstance(other, Rational | Decimal):
            return bool(number == other)
        if isinstance(other, Real):
            if number.denominator == 1 and abs(number) <= 2**53 and float(other).is_integer():
                return bool(number == other)
            return abs(number) < 1e308 and math.isclose(number, other, rel_tol=_ROUNDING)
        return bool(other == self.number)  # such as pytest.approx

    def __int__(self) -> int:
        if isinstance(number := self.number, int):
            return number
        raise ValueError(f"{shorten(self, 200)!r} is not a whole number")

    __index__ = __int__

    def __float__(self) -> float:
        return float(self.number)

    def __abs__(self) -> float:
        return abs(self.number)

    def __neg__(self) -> float:
        return -self.number

    def __round__(self, digits: int | None = None) -> float:
        return round(self.number, digits)

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __divmod__, __rdivmod__ = _arithmetic(divmod)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __lt__, __gt__ = _arithmetic(operator.lt)
    __le__, __ge__ = _arithmetic(operator.le)

    def _exact(self) -> Fraction | None:
        text = _CURRENCY.sub(r"\1", _plain(self).replace("\u2212", "-"))
        return value_of(_FRACTION.sub(r"\1\2/\3", text))


def tries(text: str) -> Iterator[Value]:
    """The value to judge; then, while a set or dict misses it, the same under other hashes.

    A value equals keys as unlike as "4" and 4, and no one hash finds them all.
    """
    for key in _keys(text):
        value = Value(text)
        value._key = key
        yield value
        if value._found or not value._hashed:
            return


def _keys(text: str) -> Iterator[Hashable]:
    yield text
    plain = _plain(text)
    value = Value(text)
    keys: list[Hashable] = [plain, plain.lower(), plain.upper(), plain.title(), plain.capitalize()]
    if (number := value._exact()) is not None:
        keys += [number, float(number) if abs(number) < 1e308 else None]
    keys.append(_TRUTHS.get(plain.casefold()))
    yield from (key for key in dict.fromkeys(keys) if key not in (text, None))


def _plain(text: str) -> str:
    """Text without uneven spacing, a final full stop, or quotes or markup around all of it."""
    text = _unstopped(" ".join(unicodedata.normalize("NFC", text).split()))
    for _ in range(2):  # as in $\boxed{4}$
        if found := _WRAPPED.fullmatch(text):
            text = _unstopped(found[2] or found[3])
    return text


def _unstopped(text: str) -> str:
    return text if text == "." or text.endswith("..") else text.removesuffix(".")


def _items(text: str, *brackets: str) -> list[Value]:
    """The parts between those commas that are in no brackets but an outer pair."""
    text = _plain(text)
    text = text[1:-1] if text[:1] + text[-1:] in brackets else text
    if not text.strip():
        return []
    depth = 0
    cuts = [-1]
    for found in re.finditer(r"[][(){},]", text):
        depth += (found[0] in "[({") - (found[0] in "])}")
        if found[0] == "," and not depth:
            cuts.append(found.start())
    ends = [*cuts[1:], len(text)]
    return [Value(text[cut + 1 : end]) for cut, end in zip(cuts, ends, strict=True)]
