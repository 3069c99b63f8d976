"""Keeps keys and other secrets out of files, off the screen, and away from the model."""

import base64
import hashlib
import html
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

__all__ = [
    "HIDDEN",
    "hide",
    "hide_bytes",
    "hide_known",
    "hide_record",
    "remember",
    "remember_environment",
    "restore_record",
    "seal",
    "unseal",
    "without_secrets",
]

HIDDEN = "[key hidden]"
"""What stands in the place of a secret."""

_SECRET_NAME = re.compile(
    r"(^|[_-])(api_?keys?|token|secret|[a-z]*passw(or)?d|credentials?)($|[_-])"
    r"|(^|[_-])(key|pat|auth|authorization|cookie)$",
    re.I,
)
_CERTAIN_NAME = re.compile(
    r"api[_-]?keys?$|secret|passw(or)?d|authorization|cookie|credentials?$|(^|_)token$", re.I
)
# These name a field of some data, as in `answer_key`, and not a way in.
_FIELD_NAME = re.compile(
    r"(answer|cache|data|field|group|id|input|json|label|output|question|result|sort|target)_key$",
    re.I,
)
# These may be what the task is about, as when a tool reveals a flag.
_PART_OF_A_TASK = re.compile(r"(?!.*(key|token))(secret|password)(_\w+)?", re.I)
_COMMAND_KEYS = ("command", "args", "arguments")
_IN_URL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])([\w-]*(?:key|token|sig\w*)=)[^&\s'\"]+", re.I
)
_OPTION = re.compile(
    r"(?<![\w-])(?:--?(?P<flag>\w[\w-]*)[= ]|(?P<name>\w[\w-]*)(?:=|: ?))"
    r"(?=['\"]?(?:Bearer |Basic )?(?P<value>[^\s'\"$-][^\s'\"]*))"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|-")
_SEALED = re.compile(rb"\[sealed [0-9a-f]{12}\]")

# Secrets belong to the process, as the environment does. Longer spellings come first.
_secrets: dict[str, bool] = {}
_spellings: dict[str, bool] = {}
_seals: dict[bytes, bytes] = {}
_of_tasks: set[bytes] = set()


def remember(secret: str, *, is_key: bool = True) -> None:
    """Hide this value from now on, in its usual encodings. Words such as `none` stay.

    A secret that is no key may be part of a task, and so is not hidden from the model.
    """
    secret = re.sub(r"^(Bearer|Basic|Token) ", "", secret.strip())
    wordlike = secret.isalpha() and len(secret) < 16
    usable = len(secret) >= 8 and secret.isprintable() and re.search("[A-Za-z]", secret)
    if not usable or wordlike or _secrets.get(secret) in (True, is_key):
        return
    global _spellings, _seals, _of_tasks  # replaced whole, since other threads may be reading them
    _secrets[secret] = is_key
    spellings = _spellings | dict.fromkeys(_encodings(secret), is_key)
    _spellings = dict(sorted(spellings.items(), key=lambda item: -len(item[0])))
    in_json = (_escaped(spelling).encode() for spelling in _spellings)
    _seals = {
        data: b"[sealed %b]" % hashlib.sha256(data).hexdigest()[:12].encode() for data in in_json
    }
    _of_tasks = {_escaped(text).encode() for text, of_key in _spellings.items() if not of_key}


def remember_environment(variables: Mapping[str, str]) -> None:
    """Hide the values of variables that are named like keys."""
    for name, value in variables.items():
        # CACHE_KEY and STOP_TOKEN are named like keys too, but a real key is long.
        certain = re.search("api_?key|secret|password", name, re.I) or len(value) >= 16
        if "://" in value:
            _remember_url(value)
        elif _SECRET_NAME.search(name) and certain and not os.path.exists(value):
            remember(value)


def hide(text: str) -> str:
    """A message without known secrets, and without the credentials of any URL."""
    return _IN_URL.sub(lambda found: (found[1] or "") + HIDDEN, hide_known(text))


def hide_known(text: str, *, only_keys: bool = False) -> str:
    """Text without known secrets, and otherwise as it is."""
    for spelling, is_key in _spellings.items():
        if is_key or not only_keys:
            text = text.replace(spelling, HIDDEN)
    return text


def hide_bytes(data: bytes) -> bytes:
    """JSON without known secrets."""
    for spelling in _seals:
        data = data.replace(spelling, HIDDEN.encode())
    return data


def hide_record(data: bytes) -> bytes:
    """As `hide_bytes`, but a task's own secret leaves its seal too, since grading may need it."""
    for spelling, mark in _seals.items():
        data = data.replace(spelling, HIDDEN.encode() + (mark if spelling in _of_tasks else b""))
    return data


def restore_record(data: bytes) -> bytes:
    """Puts back what `hide_record` sealed, as far as it is known here."""
    for spelling in _of_tasks:
        data = data.replace(HIDDEN.encode() + _seals[spelling], spelling)
    return data


def seal(data: bytes) -> bytes:
    """JSON without known secrets, in which a process that knows them can put them back."""
    for spelling, mark in _seals.items():
        data = data.replace(spelling, mark)
    return data


def unseal(data: bytes) -> bytes | None:
    """What was sealed, or None if it held a secret that is not known here."""
    if b"[sealed " in data:
        for spelling, mark in _seals.items():
            data = data.replace(mark, spelling)
    return None if _SEALED.search(data) else data


def without_secrets(value: Any, name: str = "") -> Any:
    """A copy of config values that is safe to save. What it takes out, it also remembers."""
    if isinstance(value, Mapping):
        return {key: without_secrets(item, _inner_name(name, key)) for key, item in value.items()}
    options = list(_secret_options(value)) if name in _COMMAND_KEYS else []
    for option in options:
        remember(option)
    if isinstance(value, list):
        return [HIDDEN if str(item) in options else without_secrets(item, name) for item in value]
    if not isinstance(value, str):
        return value
    if _is_secret(name, value):
        remember(value, is_key=not _PART_OF_A_TASK.fullmatch(name))
        return HIDDEN
    _remember_url(value)
    for option in options:  # one may be too short to be remembered
        value = re.sub(rf"(?<![\w-]){re.escape(option)}(?![\w-])", HIDDEN, value)
    return hide(value)


def _inner_name(table: str, key: Any) -> str:
    name = _in_words(str(key))
    is_variable = table.lower().endswith(("headers", "env")) and _SECRET_NAME.search(name)
    return "api_key" if is_variable or table.lower().endswith("credentials") else name


def _in_words(name: str) -> str:
    """`accessToken` and `access-token` as `access_token`."""
    return _WORD_BREAK.sub("_", name)


def _is_secret(name: str, value: str) -> bool:
    if _CERTAIN_NAME.search(name):
        return True
    if not re.search(r"(^|_)(key|auth|pat)$", name, re.I) or _FIELD_NAME.search(name):
        return False
    if name.lower() == "key":
        return len(value) >= 16 and any(map(str.isdigit, value))
    return len(value) >= 8 and not (value.isalpha() and len(value) < 16)


def _remember_url(text: str) -> None:
    for found in _IN_URL.finditer(text):
        remember(unquote(found[0].removeprefix(found[1] or "").rpartition(":")[2]))


def _secret_options(command: Any) -> Iterator[str]:
    """The X of `--api-key X`, `--token=X`, `API_KEY=X` and `Authorization: Bearer X`."""
    line = " ".join(map(str, command)) if isinstance(command, list) else str(command)
    for found in _OPTION.finditer(line):
        name = _in_words(found["flag"] or found["name"])
        if _SECRET_NAME.search(name) and not re.search("(file|path|env|var|url)$", name, re.I):
            yield found["value"]


def _encodings(secret: str) -> set[str]:
    quoted = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    quoted |= {re.sub("%..", lambda found: found[0].lower(), text) for text in quoted}
    escaped = {_escaped(secret), _escaped(secret).replace("/", "\\/"), html.escape(secret)}
    return {secret, *quoted, *escaped, *_in_base64(secret.encode())}


def _in_base64(secret: bytes) -> Iterator[str]:
    """It may start at any of three places in a group, as it does after a user's name."""
    for skipped in range(3):
        whole_groups = secret[skipped : skipped + (len(secret) - skipped) // 3 * 3]
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(whole_groups).decode()


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')
