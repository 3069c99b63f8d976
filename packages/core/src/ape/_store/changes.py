"""What differs between two identities, and how that reads."""

import re
from typing import Any

from ape._store.format_1 import MIGRATED
from ape.identity import is_digest
from ape.text import shorten

_UNKNOWN_TO_FORMAT_1 = re.compile(r"(code|inputs):middleware\..*|inputs:(adapter|tools\..*)")
_WORDS = {
    "inputs:prompt": "the prompt",
    "inputs:system_prompt": "the system prompt",
    "inputs:model": "the model's files or recorded answers",
    "inputs:solver": "the solver's files",
    "inputs:checker": "what the checker reads",
    "code:adapter": "the adapter's code",
    "code:checker": "the checker's code",
}
_FORMS = {
    "code": "the code of [{}]",
    "revision": "the revision of [{}]",
    "inputs": "the files of {}",
    "file": "the file {}",
}


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The keys in which two halves of identities differ, of those that both could know."""
    old = _with_first_revisions(old, new)
    new = _with_first_revisions(new, old)
    keys = (old.keys() | new.keys()) - {MIGRATED}
    if MIGRATED in old or MIGRATED in new:
        keys = {key for key in keys if not _UNKNOWN_TO_FORMAT_1.fullmatch(key)}
    return sorted(key for key in keys if old.get(key) != new.get(key))


def key_in_words(key: str) -> str:
    """What a key of an identity stands for."""
    kind, _, part = key.partition(":")
    return _WORDS.get(key) or (_FORMS[kind].format(part) if kind in _FORMS else key)


def describe_changes(old: dict[str, Any], new: dict[str, Any]) -> str:
    """Every difference in words; empty if there is none."""
    return "; ".join(_change(key, old.get(key), new.get(key)) for key in differences(old, new))


def _change(key: str, before: Any, after: Any) -> str:
    if is_digest(before or after) or key_in_words(key) != key:
        return f"{key_in_words(key)} changed"
    was, now = ("not set" if v is None else shorten(repr(v), 120) for v in (before, after))
    return f"{key} was {was} and is {now}"


def _with_first_revisions(half: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Revision 1 of a component stands for all its code from before it had revisions."""
    half = dict(half)
    for key in other.keys() - half.keys():
        kind, _, part = key.partition(":")
        if kind == "revision":
            half.pop(f"code:{part}", None)
            half[key] = 1
    return half
