"""A record as a line of a file: without keys, and certain to be read back."""

from typing import Any

import msgspec

from ape import json, secrets
from ape.messages import Message
from ape.record import Cause, Record, Status, Usage, no_usage

_check = msgspec.json.Decoder(Record).decode


def encode(record: Record) -> tuple[Record, bytes]:
    """The line, and the record that it holds: an `error`, if a plugin has spoiled this one."""
    line = json.dumps(record)
    try:
        if not 0 <= _check(line).score <= 1:
            raise ValueError("the score is not from 0 to 1")
    except (ValueError, RecursionError) as error:
        record = _as_error(record, error)
        line = json.dumps(record)
    if (hidden := secrets.hide_record(line)) != line:  # resuming goes by the id, so it stays
        line = json.dumps(msgspec.json.decode(hidden) | {"id": record.id})
    return record, line + b"\n"


def row_digest(row: dict[str, Any]) -> int:
    """Equal, within one process, for rows that were equal when saved."""
    text = secrets.restore_record(msgspec.json.encode(row, order="sorted"))
    return hash(secrets.hide_bytes(text))


def _as_error(record: Record, error: Exception) -> Record:
    usage = record.usage if _reads_as(record.usage, Usage) else no_usage()
    transcript = record.transcript if isinstance(record.transcript, list) else []
    return Record(
        id=record.id,
        run=record.run,
        status=Status.PENDING if record.status == Status.PENDING else Status.ERROR,
        cause=Cause.UNKNOWN,
        score=0.0,
        answer=None,
        reason=f"A component left something in the attempt that no record can hold: {error}",
        metadata={},
        row=record.row,
        usage=usage,
        cost=usage.cost,
        started=record.started,
        seconds=record.seconds,
        checker_seconds=0.0,
        steps=0,
        transcript=[message for message in transcript if _reads_as(message, Message)],
    )


def _reads_as(value: Any, kind: type) -> bool:
    try:
        msgspec.json.decode(json.dumps(value), type=kind)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, kind)
