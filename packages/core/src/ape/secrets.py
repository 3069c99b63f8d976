"""Keeps keys out of files and off the screen."""

import os
import re
from collections.abc import Mapping
from typing import Any

__all__ = ["HIDDEN", "hide", "hide_bytes", "remember", "remember_environment", "without_secrets"]

HIDDEN = "[key hidden]"
"""What stands in the place of a key."""

_SECRET_NAME = re.compile(
    r"(^|[_-])(api_?key|token|secret|passw(or)?d|credentials?)($|[_-])"
    r"|(^|[_-])(key|pat|auth|authorization|cookie)$",
    re.I,
)
_CERTAIN_NAME = re.compile(r"api[_-]?key$|secret|password|authorization|cookie|_token$", re.I)
_IN_URL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])([\w-]*(?:key|token|sig\w*)=)[^&\s'\"]+", re.I
)

# Keys belong to the process, as the environment does.
_known: dict[str, bytes] = {}


def remember(secret: str) -> None:
    """Hide this value from now on. Placeholders such as `none` are words, and stay."""
    secret = secret.strip().removeprefix("Bearer ")
    wordlike = secret.isalpha() and len(secret) < 16
    usable = re.fullmatch(r"[!#-\[\]-~]{8,}", secret) and re.search("[A-Za-z]", secret)
    if usable and not wordlike:
        _known[secret] = secret.encode()


def remember_environment(variables: Mapping[str, str]) -> None:
    """Hide the values of variables that are named like keys."""
    for name, value in variables.items():
        # CACHE_KEY and STOP_TOKEN are named like keys too, but a real key is long.
        certain = re.search("api_?key|secret|password", name, re.I) or len(value) >= 16
        if (
            _SECRET_NAME.search(name)
            and certain
            and "://" not in value
            and not os.path.exists(value)
        ):
            remember(value)


def hide(text: str) -> str:
    """A message without known keys, and without the credentials of any URL."""
    for secret in _known:
        text = text.replace(secret, HIDDEN)
    return _IN_URL.sub(lambda found: (found[1] or "") + HIDDEN, text)


def hide_bytes(data: bytes) -> bytes:
    """Encoded output without known keys."""
    for secret in _known.values():
        data = data.replace(secret, HIDDEN.encode())
    return data


def without_secrets(value: Any, name: str = "") -> Any:
    """A copy of config values that is safe to save. What it takes out, it also remembers."""
    if isinstance(value, Mapping):
        private = name.lower().endswith(("headers", "env"))
        return {
            key: without_secrets(item, "secret" if private and _SECRET_NAME.search(key) else key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [without_secrets(item, name) for item in value]
    if not isinstance(value, str):
        return value
    if _CERTAIN_NAME.search(name) or name.lower() == "token":
        remember(value)
        return HIDDEN
    for found in _IN_URL.finditer(value):
        remember(found[0].removeprefix(found[1] or "").rpartition(":")[2])
    return hide(value)
