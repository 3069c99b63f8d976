"""Reads what version 0.1.0 saved as if it were of today's format. The files stay as they are.

Format 1 had no causes, and had English phrases as keys. This is the only code that reads either.
"""

import re
from typing import Any

from ape.record import FORMAT, Cause, Outcome, Status

MIGRATED = "migrated:from"
"""A key of an identity that was saved in format 1, which knew fewer things about a run."""

_CAUSES = [
    (status, re.compile(start), cause)
    for status, start, cause in (
        (Status.FAILED, r"Refused", Cause.REFUSAL),
        (Status.FAILED, r"", Cause.ENDED),
        (Status.PARSING_FAILED, r"", Cause.NO_ANSWER),
        (Status.TRUNCATED, r"Out of context", Cause.CONTEXT_WINDOW),
        (Status.TRUNCATED, r"", Cause.TOKEN_LIMIT),
        (Status.TIMEOUT, r"Out of time: (\[run\] checker_|\[checker\] )", Cause.CHECKER_TIMEOUT),
        (Status.TIMEOUT, r"", Cause.ATTEMPT_TIMEOUT),
        (Status.ERROR, r"(?s).*\(after \d+ retries\)", Cause.OUTAGE),
        (Status.ERROR, r"The provider rejected", Cause.REJECTED),
        (Status.ERROR, r"The adapter", Cause.ADAPTER),
        (Status.ERROR, r"The checker", Cause.CHECKER),
        (Status.ERROR, r"", Cause.UNKNOWN),
    )
]
_TIME_LIMIT = re.compile(r"Out of time: \[run\] \w+ = ([\d.e+-]+) s")
_REFUSED = re.compile(r"Refused(: | by a content filter \()")

_KEYS = [
    (re.compile(old), new)
    for old, new in (
        (r"code of\.\[checker\] checker_tool", "code:checker_tool"),
        (r"code of\.\[(.*)\]", r"code:\1"),
        (r"the (adapter|checker)'s code", r"code:\1"),
        (r"files of\.(.*)", r"inputs:\1"),
        (r"the prompt", "inputs:prompt"),
        (r"the system prompt", "inputs:system_prompt"),
        (r"the recorded answers", "inputs:model"),
        (r"the solver's files(.*)", r"inputs:solver\1"),
        (r"what the checker reads(.*)", r"inputs:checker\1"),
        (r"the checker's tool\.(.*)", r"checker_tool.\1"),
        (r"file\.(.*)", r"file:\1"),
    )
]


def upgrade_outcome[T: Outcome](outcome: T) -> T:
    """Give a record its cause, if it should have one and has none."""
    if outcome.cause or _is_checkers_own(outcome):
        return outcome
    reason = outcome.reason or ""
    outcome.cause = next(
        cause
        for status, start, cause in _CAUSES
        if status == outcome.status and start.match(reason)
    )
    if limit := _TIME_LIMIT.fullmatch(reason):
        outcome.time_limit = float(limit[1])
    return outcome


def upgrade_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """The same metadata, with today's keys in its identity."""
    upgraded = metadata | {"format_version": FORMAT}
    if "identity" in metadata:
        upgraded["identity"] = {
            name: {_key(key): value for key, value in half.items()} | {MIGRATED: 1}
            for name, half in metadata["identity"].items()
        }
    return upgraded


def _is_checkers_own(outcome: Outcome) -> bool:
    if outcome.status == Status.FAILED:
        # A refusal to reformat leaves an answer too, but no checker has spent time on it.
        refused = not outcome.checker_seconds and _REFUSED.match(outcome.reason or "")
        return outcome.answer is not None and not refused
    return outcome.status in (Status.PASSED, Status.PENDING)


def _key(key: str) -> str:
    for old, new in _KEYS:
        if found := old.fullmatch(key):
            return found.expand(new)
    return key
