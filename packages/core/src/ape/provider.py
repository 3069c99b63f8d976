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

    def __init__(self, message: str) -> None:
        super().__init__(Status.TRUNCATED, f"Out of context: {message}", Cause.CONTEXT_WINDOW)
        self.message = message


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
    r"|context size has been exceeded|maximum prompt length"
)
_FILTERED = re.compile(
    r"content_?filter|content[_ ]policy|content management policy|invalid_prompt"
    r"|content filtering|was flagged|prohibited_content"
    r"|content exists risk|data_inspection_failed"
)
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
    if status in (200, 400, 403, 422) and _FILTERED.search(text):
        return Refused(f"Refused by a content filter ({message})")
    if status == 402 or (_NO_QUOTA.search(text) and status < 500):
        return QuotaSpent(f"The provider refused the run. {message}")
    hopeless = _HOPELESS.search(text) and status < 500
    if status in (401, 403, 404, 405, 407) or 300 <= status < 400 or hopeless:
        return Stopped(f"The provider refused the run. {message}")
    if status == 413 and "rate_limit" in text:  # the account's tokens a minute, not the window
        status = 429
    if status == 413 or (status != 429 and _OVERFLOW.search(text)):
        return Overflow(message)
    if status in (429, 529):
        return RateLimited(message, wait=_retry_after(headers or {}))
    if status in (200, 408, 409, 425) or status >= 500:
        return Transient(message, wait=_retry_after(headers or {}))
    return Rejected(f"The provider rejected the request. {message}")


def finish_of(reason: Any) -> Finish:
    """Our word for a provider's finish reason."""
    reason = str(reason).lower()
    if reason in ("error", "abort", "insufficient_system_resource"):
        raise Transient(f"The provider broke off its reply (finish reason {reason!r})")
    if re.search(r"length|max_(output_)?tokens|context_window", reason):
        return "length"
    refused = r"content_filter|refusal|safety|recitation|blocklist|prohibited|spii|guardrail"
    return "refusal" if re.search(refused, reason) else "stop"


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
