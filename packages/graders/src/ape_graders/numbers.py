"""Finds numbers in text, and reads them exactly."""

import re
from fractions import Fraction

_LONGEST = 4000
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("[\u2212\u2013]", "-"),
        (r"(?<=\d)(?:\{,\}|,\\!|\\,|[\xa0\u2009\u202f])(?=\d{3})", ","),
        (r"<(-?[\d.,]+)>", r" \1 "),  # a placeholder, filled in with its brackets left on
        (r"</?[A-Za-z]\w*>|[-=>]>|<<", " "),  # tags and arrows are not comparisons
        (r"\\?[$€£¥₹]|\*\*|\\[,!;]|\\[()\[\]]", ""),
        (r"\\[dt]?frac(?:\{(-?[\d.,]+)\}|(\d))(?:\{([\d.,]+)\}|(\d))", r" \1\2/\3\4"),
        (r"-  ?(?=\d[\d.,]{0,40}/\d)", "-"),
        (r"(?<=\d) ?(?:\\times|\\cdot|[\xd7x*]) ?10\^\{?([-+]?\d+)\}?", r"e\1"),
        (r"(?<=[A-Za-z}])\^\{?\d\}?|(?<=[A-Za-z])_\{?\d+\}?", ""),  # cm^2 and x_1 hold no value
    ]
]
# A number with all that changes its meaning, so that <42, 2^3, 3:30 and 3-5 are taken whole.
_TERM = re.compile(
    r"(?:(?:[<>!]=|[<>≤≥≠±√]|\\(?:[lgn]eq?|[lg]t|pm|sqrt|log|ln|sin|cos|tan|[dt]?frac)"
    r"|\}\{|(?:\\pi|π) ?/)[ {(]{0,2})?"
    r"(?:(?<![\w)])[-+])?(?<![A-Za-z\d])(?:(?<!\.)\.)?\d+"
    r"(?: {1,2}\d+/\d+|(?:[-.,:/]| / |\^[{(]?-?|[eE][-+]?)\d+)*+"
    r"(?: ?(?:\\pi\b|[π½¼¾])|[²³])?"
)
_JOINT = r"(?:[-+*/,\xd7 ]|\\times|\\cdot|\bor\b){0,6}+"
_JOINED = re.compile(f"{_TERM.pattern}(?:{_JOINT}{_TERM.pattern})*+")
_DECIMAL = re.compile(
    r"[-+]?(?=\.?\d)(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?"
)


def terms(text: str) -> list[str]:
    """Each number in a text, with any sign, comparison or operator that is attached to it."""
    return _TERM.findall(_respelled(text))


def first_term(text: str) -> str | None:
    """The first number, with any that are joined to it: `17 or 18` and `2 + 3` are not 17 and 2."""
    found = _JOINED.search(_respelled(text))
    return found and found[0]


def _respelled(text: str) -> str:
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return text


def value_of(term: str) -> Fraction | None:
    """The value of an integer, a decimal, a fraction or a mixed number. Any other term has none."""
    if mixed := re.fullmatch(r"(-?)(\d+) +(\d+/\d+)", term):
        whole = value_of(mixed[2])
        part = value_of(mixed[3])
        if whole is None or part is None:
            return None
        return -(whole + part) if mixed[1] else whole + part
    above, slash, below = (side.strip() for side in term.partition("/"))
    sides = (above, below if slash else "1")
    if len(term) > _LONGEST or not all(map(_DECIMAL.fullmatch, sides)):
        return None
    numerator, denominator = (Fraction(side.replace(",", "")) for side in sides)
    return numerator / denominator if denominator else None


def only_number(text: str) -> Fraction | None:
    """The value of a text that states one number and no other, such as `$1,200.50 a day`."""
    values = {value_of(term) for term in terms(text)}
    return values.pop() if len(values) == 1 else None
