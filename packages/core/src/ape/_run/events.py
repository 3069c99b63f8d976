"""Carries what happens in a run to its sinks."""

from collections.abc import Iterable
from typing import Any

from ape.attempt import Log
from ape.errors import describe
from ape.executor import Recorder
from ape.sink import Sink
from ape.text import say


class Sinks:
    """Tells each sink. One that raises is dropped, and the rest go on."""

    def __init__(self, sinks: Iterable[Sink] = ()) -> None:
        self._sinks = list(sinks)

    def tell(self, method: str, *arguments: Any) -> None:
        for sink in self._sinks:
            try:
                if told := getattr(sink, method, None):
                    told(*arguments)
            except Exception as error:
                self._sinks = [other for other in self._sinks if other is not sink]
                reason = f"The sink {type(sink).__name__} failed and was dropped: {describe(error)}"
                say(reason, err=True)
                self.tell("event", "sink_failed", {"level": "warning", "reason": reason})


def logger_for(recorder: Recorder | None, **context: Any) -> Log:
    """A structlog logger whose events carry `context`, and end in the sinks."""
    import structlog

    def deliver(_logger: Any, _method: str, event: Any) -> Any:
        if recorder:
            recorder.event(str(event.pop("event")), event)
        raise structlog.DropEvent

    processors = [structlog.processors.add_log_level, deliver]
    kind = structlog.make_filtering_bound_logger(0)
    logger: Log = structlog.wrap_logger(object(), processors, kind).bind(**context)
    return logger
