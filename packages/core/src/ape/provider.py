"""What a provider's failure means. Every model client sorts its failures here."""

import math
import os
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from ape import json, secrets
from ape._base.status import Cause, Status
from ape.errors import Ended, Fault, InputError, Stopped
from ape.model import Finish
from ape.record import Usage
from ape.text import nearest, shorten

__all__ = [
    "MissingKey",
    "Overflow",
    "QuotaSpent",
    "RateLimited",
    "Refused",
    "Rejected",
    "Transient",
    "Unreachable",
    "failure",
    "finish_of",
    "key_from",
    "refuse_near_misses",
]


class Transient(Fault):
    """The same call may work later. `wait` is how many seconds the provider asks for."""

    cause = Cause.OUTAGE

    def __init__(self, message: str, *, wait: float = 0.0, usage: Usage | None = None) -> None:
        super().__init__(message)
        self.wait = wait
        self.usage = usage
        """What the failed call is billed for, if anything."""


class RateLimited(Transient):
    """The provider has too many calls at once, or too many in a minute."""


class Unreachable(Transient):
    """No connection could be made."""


class Rejected(Fault):
    """The provider will not take this request, however often it is sent."""

    cause = Cause.REJECTED


class QuotaSpent(Stopped):
    """The account has no money or quota left."""


class Refused(Ended):
    """The model or a content filter refused."""

    def __init__(self, reason: str) -> None:
        super().__init__(Status.FAILED, reason, Cause.REFUSAL)


class Overflow(Ended):
    """The request does not fit the model's window."""

    def __init__(self, message: str, *, by_max_tokens: bool = False) -> None:
        super().__init__(Status.TRUNCATED, f"Out of context: {message}", Cause.CONTEXT_WINDOW)
        self.message = message
        if by_max_tokens:  # the config's doing, and not the model's
            fix = "[model] max_tokens leaves the prompt no room in the window. Lower it."
            super().__init__(Status.ERROR, f"{fix} {message}", Cause.REJECTED)


class MissingKey(InputError):
    """The environment lacks a model's key."""

    def __init__(self, variable: str) -> None:
        fix = f"Run `export {variable}=...`, or put that line in .env."
        super().__init__(f"The model needs a key. {fix}")
        self.variable = variable


_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds? the (available |model's )?(context|maximum number of tokens)|context (window|limit)"
    r"|input is too long|too large for model|longer than the (maximum )?model|request_too_large"
    r"|maximum prompt length"
)
_CACHE_FULL = re.compile(r"context size has been exceeded|kv cache is full|slot in the kv cache")
# Each names the window, the prompt's tokens and the tokens kept for the reply, or some of them.
_SIZES = (
    re.compile(r"(?P<prompt>\d+) \+ (?P<reply>\d+) > (?P<window>\d+)"),
    re.compile(r"context length (?:is|of) (?:only )?(?P<window>\d+)"),
    re.compile(r"(?P<prompt>\d+) (?:in the messages|in your prompt|input tokens|of text input)"),
    re.compile(r"(?P<prompt>\d+) tokens from the input"),
    re.compile(
        r"(?P<reply>\d+)(?:\.0)? (?:(?:tokens )?(?:in|for) the (?:completion|output)|output tokens)"
    ),
    re.compile(r"tokens\W* is too large: (?P<reply>\d+)"),
)
_FILTERED = re.compile(
    r"content_?filter|content[_ ]policy|content management policy"
    r"|invalid_prompt.*(flagged|safety|policy)|(flagged|safety|policy).*invalid_prompt"
    r"|content filtering|was flagged|prohibited_content"
    r"|content exists risk|data_inspection_failed"
)
_FILTER_DOWN = re.compile(
    r"(filter(ing)?|moderation)( s\w+)? (is |was )?(currently |temporarily )?(unavailable|down)"
    r"|content_filter_error"
)
_FINISHED = {"none", "", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "end"}
_FINISHED |= {"complete", "completed", "finished"}
_CALLED = {"tool_calls", "tool_call", "tool_use", "function_call"}
_NO_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance is too low|specified .{0,10}api usage"
)
_HOPELESS = re.compile(
    r"invalid_api_key|api key not valid|authentication_error|model_not_found|invalid[_ ]model"
    r"|unknown[_ ]model|not a valid model|model\b[^\n]{0,120}\b(does not exist|not found)"
)


def failure(status: int, body: str, headers: Mapping[str, str] | None = None) -> Exception:
    """The exception for a failed response. Some providers send a failure with status 200."""
    detail, code, said = _detail(body)
    # Only an error's own words count: half a reply or a proxy's page can say anything.
    text = (said or ("" if status in (200, 403) else body))[:8000].lower()
    message = secrets.hide(f"HTTP {status}: {shorten(secrets.hide(detail), 600)}")
    if "extra_forbidden" in text:  # it quotes the request
        text = ""
    if status == 200 and code in (401, 402, 403, 429):
        status = code
    if _FILTER_DOWN.search(text):
        return Transient(message)
    if status in (200, 400, 403, 422) and _FILTERED.search(text):
        return Refused(f"Refused by a content filter ({message})")
    if status == 402 or (_NO_QUOTA.search(text) and status < 500):
        return QuotaSpent(f"The provider refused the run. {message}")
    hopeless = _HOPELESS.search(text) and status < 500
    if status in (401, 403, 404, 405, 407) or 300 <= status < 400 or hopeless:
        return Stopped(f"The provider refused the run. {message}")
    if status == 413 and "rate_limit" in text:  # the account's tokens a minute, not the window
        status = 429
    if status != 429 and _OVERFLOW.search(text):
        return _too_long(text, message)
    if status == 413:
        return Rejected(f"The server, or a proxy before it, limits a request's size. {message}")
    if status in (429, 529) or _CACHE_FULL.search(text):  # other calls have filled it
        return RateLimited(message, wait=_retry_after(headers or {}))
    if status in (200, 408, 409, 425) or status >= 500:
        return Transient(message, wait=_retry_after(headers or {}))
    return Rejected(f"The provider rejected the request. {message}")


def finish_of(reason: Any, *, has_calls: bool = True, usage: Usage | None = None) -> Finish:
    """Our word for a provider's finish reason. Any that is not known raises `Transient`."""
    word = str(reason).lower().rpartition(".")[2]  # an enum's name follows its class
    if word in _FINISHED or (word in _CALLED and has_calls):
        return "stop"
    if re.search(r"length|max_(output_)?tokens|context_window", word):
        return "length"
    if re.search(r"content_filter|refusal|safety|recitation|blocklist|prohibited|spii|guard", word):
        return "refusal"
    raise Transient(f"The provider broke off its reply (finish reason {word!r})", usage=usage)


def key_from(variable: str) -> str:
    """The key in a variable of the environment or of `.env`. Call it as the model is made."""
    if not variable.isidentifier():
        raise InputError("[model] api_key_env takes the name of a variable, not the key itself.")
    key = os.environ.get(variable, "").strip()
    if not key:
        raise MissingKey(variable)
    secrets.remember(key)
    return key


def refuse_near_misses(options: Iterable[str], known: Iterable[str]) -> None:
    """Servers ignore a key that they do not know, so a misspelled one must be caught here."""
    names = set(known)
    for key in options:
        if key not in names and (near := nearest(key, names, cutoff=0.8)):
            raise InputError(
                f"[model] has the unknown key {key!r}. Did you mean {near!r}? "
                "If the server does take it, put it in [model.extra_body]."
            )


def _too_long(text: str, message: str) -> Exception:
    """Many servers count the whole of `max_tokens` against the window."""
    found = (match.groupdict() for pattern in _SIZES if (match := pattern.search(text)))
    sizes = {name: int(count) for named in found for name, count in named.items()}
    window = sizes.get("window", math.inf)
    reply = sizes.get("reply", 0)
    if reply >= window:
        return Stopped(f"[model] max_tokens is more than the model's window. Lower it. {message}")
    return Overflow(message, by_max_tokens=sizes.get("prompt", math.inf) < min(window, reply))


def _detail(body: str) -> tuple[str, Any, str]:
    """The message, the code and the whole text of the error in a body."""
    try:
        parsed = json.loads(body)
        if "choices" in parsed and not parsed.get("error"):
            parsed = {"error": parsed["choices"][0]["error"]}
        error = parsed.get("error") or parsed
        if not isinstance(error, dict):
            return str(error), None, str(error)
        return str(error.get("message") or error), error.get("code"), str(error)
    except (ValueError, AttributeError, LookupError, TypeError):
        return " ".join(body[:2000].split()) or "(no body)", None, ""


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            if math.isfinite(seconds := float(headers[name]) * unit):
                return seconds
        except (KeyError, ValueError):
            continue
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(headers.get("retry-after", ""))
    return mktime_tz(date) - time.time() if date else 0.0
