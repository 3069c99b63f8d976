"""The two log files: events as JSON lines, and conversations for people to read."""

import logging
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import orjson
import structlog

from ape import json, secrets
from ape.record import Record, Status, Summary
from ape.sink import Progress, Sink
from ape.text import printable

_HEADING = re.compile(r"(?:^|(?<=[\n\u2028\u2029]))(?====|--- |\[calls\]|\[reasoning\])")


class _File:
    """A logger for structlog that buffers."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.file: IO[bytes] = path.open("ab", buffering=1 << 14)
        self.debug = self.info = self.warning = self.error = self.critical = self.file.write


class Logs(Sink):
    def start(self, progress: Progress) -> None:
        config = progress.config
        self._files = [
            _File(config.file(n)) for n in (config.cli.log_file, config.cli.session_log_file)
        ]
        level = logging.getLevelNamesMapping()[config.cli.log_level]
        self._events = structlog.make_filtering_bound_logger(level)(self._files[0], [_as_json], {})  # type: ignore[call-arg]
        self._events.info(
            "start",
            benchmark=config.name,
            model=progress.model,
            planned=progress.planned,
            resumed=progress.resumed,
        )

    def record(self, record: Record) -> None:
        log = self._events.error if record.status == Status.ERROR else self._events.info
        log(
            "attempt",
            id=record.id,
            run=record.run,
            status=record.status,
            cause=record.cause,
            reason=record.reason,
        )
        self._files[1].file.write(_as_text(record))

    def event(self, name: str, details: dict[str, Any]) -> None:
        getattr(self._events, details.get("level", "warning"))(name, **details)

    def tick(self) -> None:
        for log in self._files:
            log.file.flush()

    def finish(self, summary: Summary) -> None:
        log = self._events.error if summary.stopped and summary.partial else self._events.info
        log("finish", score=summary.score, statuses=summary.statuses, stopped=summary.stopped)
        for file in self._files:
            file.file.close()


def _as_json(_logger: Any, level: str, event: Any) -> bytes:
    event["level"] = level
    event["timestamp"] = datetime.now(UTC)  # orjson writes it faster than `TimeStamper` does
    try:
        line = orjson.dumps(event, repr, orjson.OPT_UTC_Z)
    except TypeError:  # it refuses an integer of over 64 bits, and a lone surrogate
        line = json.dumps(event)
    return secrets.hide_bytes(line) + b"\n"


def _as_text(record: Record) -> bytes:
    id = " ".join(record.id.splitlines())
    lines = [f"=== {id} run {record.run}: {record.status} at {record.started}"]
    for message in record.transcript:
        detail = message.name or message.kind
        lines.append(f"--- {message.role} ({_quoted(detail)})" if detail else f"--- {message.role}")
        if message.reasoning:
            lines.append(f"[reasoning] {_quoted(message.reasoning)}")
        if message.content:
            lines.append(_quoted(message.content))
        for call in message.tool_calls:
            arguments = json.dumps(call.arguments).decode()
            lines.append(f"[calls] {_quoted(call.name)} {_quoted(arguments)}")
    lines.append(f"--- verdict\n{_quoted(record.reason or record.status)}\n\n")
    return printable(secrets.hide_known("\n".join(lines))).encode()


def _quoted(text: str) -> str:
    """A line that would read as one of the log's own headings gets a backslash before it."""
    if "===" in text or "--- " in text or "[calls]" in text or "[reasoning]" in text:
        return _HEADING.sub(r"\\", text)
    return text
