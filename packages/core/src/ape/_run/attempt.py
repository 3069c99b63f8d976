"""The state of one attempt. Plugins see it as an `ape.attempt.Attempt`."""

import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from pydantic import BaseModel

from ape import json, secrets
from ape._base.threads import WorkerThread
from ape._base.uptime import Later
from ape._calls.caller import ModelCaller, is_message
from ape._run.chain import Handler
from ape._run.clock import Clock
from ape._run.context import Context
from ape._run.events import logger_for
from ape._run.ledger import UNREACHABLE, Ledger
from ape._run.shared import Shared
from ape.attempt import Caller, Log
from ape.data import saved_form
from ape.errors import Ended
from ape.executor import Job, Recorder
from ape.messages import Message, ToolCall, visible_text
from ape.model import Continuation, Likelihood, Reply, Request, Verbatim
from ape.provider import Refused
from ape.record import Cause, Record, Role, Status, Usage, Verdict
from ape.text import shorten, valid_text
from ape.tool import Tool

CUT_OFF = Message("note", "The reply was cut off at the token limit", kind="cut_off")
"""Follows a reply that is graded although it was cut off."""

_SECONDS_UNSAVED = 0.1


class CleanUps(AsyncExitStack):
    """What is to be done at the end of one of an attempt's stages."""

    def at_last(self, function: Callable[..., object], *args: Any) -> None:
        """Like `callback`, but it is called after all that are there already."""
        self.callback(function, *args)
        self._exit_callbacks.rotate()  # type: ignore[attr-defined]


class Services(NamedTuple):
    """What the attempts of a run work with."""

    context: Context
    shared: Shared
    recorder: Recorder | None
    model_call: Handler
    tool_call: Handler


class LiveAttempt:
    """`ape.attempt.Attempt` describes the members that plugins use."""

    # Few attempts set these. Python is slower on an object with 30 attributes of its own.
    unfinished = False
    interrupted = False
    keeps_seat = False
    out_of_steps = False
    _resumable_workspace = False
    _restored: Record | None = None
    _thread: WorkerThread | None = None

    def __init__(
        self, job: Job, row: BaseModel, services: Services, time_limit: float | None
    ) -> None:
        self.job = job
        self.id = job.id
        self.run = job.run
        self.row: Any = row
        self.engine = services.context
        self.config = services.context.config
        self.prompt: Sequence[Message] = ()
        self.messages: list[Message] = []
        self.transcript: list[Message] = []
        self.tool_schemas: Sequence[dict[str, Any]] = ()
        self.steps = 0
        self.activity = ""
        self.began = time.time()
        self.ledger = Ledger(job, services.shared, services.recorder)
        self.workspace = job.workspace or self.ledger.recall.workspace
        # Most attempts have nothing to clean up, so these are made on first use.
        self.solving_clean_ups: CleanUps | None = None
        self.grading_clean_ups: CleanUps | None = None
        self.clock = Clock(Cause.ATTEMPT_TIMEOUT, time_limit, services.shared.uptime)
        self.answers: list[str] = []
        self.chosen = 0
        """Which of `answers` is graded."""
        self.verdict: Verdict | None = None
        self._saves_answers = job.counted
        self._services = services
        self._saving: Later | None = None
        self._saved_row = saved_form(row)
        self._state: dict[Any, Any] = {}
        self._tools: dict[str, Tool] = {}

    @property
    def state(self) -> dict[Any, Any]:
        self._need_live_state()
        return self._state

    @property
    def tools(self) -> Mapping[str, Tool]:
        self._need_live_state()
        return self._tools

    @property
    def after_solving(self) -> CleanUps:
        self.solving_clean_ups = self.solving_clean_ups or CleanUps()
        return self.solving_clean_ups

    @property
    def after_grading(self) -> CleanUps:
        self.grading_clean_ups = self.grading_clean_ups or CleanUps()
        return self.grading_clean_ups

    @property
    def resumable_workspace(self) -> bool:
        return self._resumable_workspace

    @resumable_workspace.setter
    def resumable_workspace(self, resumable: bool) -> None:
        self._resumable_workspace = resumable
        # The last try may have come this far too, and written what the journal does not tell.
        if not resumable and self.answer is None and self.ledger.recall.workspace:
            self.ledger.start_over()

    @property
    def answer(self) -> str | None:
        return self.answers[self.chosen] if self.answers else None

    @cached_property
    def log(self) -> Log:
        return logger_for(self._services.recorder, id=self.id, run=self.run)

    def add(self, *messages: Message) -> None:
        for message in messages:
            if not is_message(message):
                shown = shorten(repr(message), 200)
                raise TypeError(f"attempt.add takes an ape.messages.Message of text, not {shown}")
        self.messages += messages
        self.transcript += messages

    def note(self, kind: str, text: str) -> None:
        self.transcript.append(Message("note", str(text), kind=str(kind)))

    async def ask(self) -> Message:
        self.activity = "model"
        if self._restored and secrets.HIDDEN.encode() in json.dumps(self.messages):
            self.ledger.start_over()  # the record has these turns only with a secret hidden
        reply: Reply = await self._services.model_call(self)
        self.add(reply.message)
        if reply.finish == "length":
            self._accept_cut_off(reply.message)
        if reply.finish == "refusal":
            raise Refused(f"Refused: {shorten(reply.message.content, 300) or 'filtered'}")
        return reply.message

    async def use(self, call: ToolCall) -> Message:
        self.activity = call.name
        result: Message = await self._services.tool_call(self, call)
        self.add(result)
        if result.kind == UNREACHABLE:  # `ToolWatch` decides whether it counts, once it has ended
            self._saves_answers = False
        return result

    def call(
        self,
        model: Caller,
        messages: Sequence[Message],
        tools: Sequence[dict[str, Any]] = (),
        *,
        role: Role | None = None,
        verbatim: Verbatim | None = None,
    ) -> Coroutine[Any, Any, Reply]:
        if not isinstance(model, ModelCaller):
            raise TypeError(f"attempt.call takes a model of attempt.engine, not {model!r}")
        request = Request(messages, tools, self.id, self.run, verbatim=verbatim)
        request.role = role or self._role_of(model)
        optional = role == "helper"
        return self.ledger.call_model(self, self.clock, model, request, optional=optional)

    def has_saved(self, model: Caller, messages: Sequence[Message]) -> bool:
        recall = self.ledger.recall
        if not (recall.usable and isinstance(model, ModelCaller)):
            return False
        return recall.has(recall.key(self.messages, messages, model.key, ()))

    async def likelihoods(self, continuations: Sequence[Continuation]) -> Sequence[Likelihood]:
        model = self.engine.model
        model.require_likelihoods()
        if not continuations:
            return ()
        self.activity = "model"
        request = Request((), (), self.id, self.run, continuations=continuations)
        request.role = self._role_of(model)
        reply = await self.ledger.call_model(self, self.clock, model, request, optional=False)
        return reply.likelihoods

    def spend(self, usage: Usage, role: Role = "model") -> None:
        self.ledger.has_called = True
        self.ledger.spend(self, self.clock, usage, role)

    def submit(self, answer: str) -> None:
        if not isinstance(answer, str):
            raise TypeError(f"attempt.submit takes text, not {shorten(repr(answer), 200)}")
        self.chosen = len(self.answers)
        self.answers.append(valid_text(str.__str__(answer)))  # a subclass becomes plain text
        if self._tools or self.workspace or self.chosen or not self.ledger.is_one_reply:
            self._save_answer()
        else:  # the journal has the reply, and a quick verdict makes a second line needless
            self._saving = Later(self._services.shared.uptime, _SECONDS_UNSAVED, self._save_late)

    def end(self) -> None:
        """Call when the attempt is over, with a verdict or without."""
        is_unsaved = self._saving and self._saving.cancel()
        if is_unsaved and self.verdict is None:
            self._save_late()
        self._saving = None

    async def in_thread[T](self, function: Callable[..., T], *args: Any) -> T:
        if self._thread is None or self._thread.stuck:
            self._thread = self.engine.borrow_thread()
            self.after_grading.callback(self.engine.return_thread, self._thread)
        return await self._thread.run(function, *args)

    def begin(self, prompt: Sequence[Message]) -> None:
        """Leave the queue, with the time that earlier tries used."""
        self.began = time.time() - (self.job.journal[-1].seconds if self.job.journal else 0)
        self.activity = "starting"
        self.prompt = prompt
        self.add(*prompt)

    def begin_part(self, number: int, prompt: Sequence[Message], time_limit: float | None) -> None:
        """Start a new conversation, on a new clock. The first replaces what `begin` has started."""
        if number:
            self.ledger.recall.begin_part(number)
            self.transcript += prompt
        else:
            self.transcript[: len(self.prompt)] = prompt
        self.prompt = prompt
        self.messages = list(prompt)
        self.clock = Clock(Cause.ATTEMPT_TIMEOUT, time_limit, self._services.shared.uptime)

    def give_tools(self, tools: dict[str, Tool]) -> None:
        self._tools = tools
        self.tool_schemas = [tool.schema for tool in tools.values()]

    def restore(self, saved: Record, prompt: Sequence[Message]) -> None:
        """Take up an attempt that has its answer, without solving it again."""
        self._restored = saved
        self.prompt = prompt
        self.transcript = list(saved.transcript)
        self.messages = [message for message in saved.transcript if message.role != "note"]
        self.answers = list(saved.answers) or [saved.answer or ""]
        self.chosen = len(self.answers) - 1
        self.steps = saved.steps
        self.unfinished = saved.unfinished
        self.out_of_steps = saved.out_of_steps
        self.workspace = Path(saved.workspace) if saved.workspace else None
        self.ledger.recall.workspace = None

    def record(self) -> Record:
        """The attempt as it stands."""
        verdict = self.verdict or Verdict(Status.PENDING)
        earlier = self._restored
        usage = self.ledger.usage
        # In two steps, since Python takes a slow way for a call with over 15 keywords.
        required = Record(
            id=self.id,
            run=self.run,
            status=verdict.status,
            score=verdict.score,
            answer=self.answer,
            reason=verdict.reason,
            metadata=verdict.metadata,
            row=self._saved_row,
            usage=usage,
            cost=usage.cost,
            started=earlier.started if earlier else timestamp(self.began),
            seconds=earlier.seconds if earlier else round(time.time() - self.began, 4),
            checker_seconds=round(verdict.seconds, 6),
            steps=self.steps,
            transcript=self.transcript,
        )
        return replace(
            required,
            cause=verdict.cause,
            metrics=verdict.metrics,
            corpus=verdict.corpus,
            solution=verdict.solution,
            vote=verdict.vote,
            usage_by_role=self.ledger.usage_by_role,
            reformats=self.chosen,
            answers=tuple(self.answers) if len(self.answers) > 1 else (),
            unfinished=self.unfinished,
            out_of_steps=self.out_of_steps,
            time_limit=verdict.time_limit,
            workspace=str(self.workspace) if self.workspace else None,
        )

    def _accept_cut_off(self, message: Message) -> None:
        has_answer = not message.tool_calls and visible_text(message.content).strip()
        if not (self.config.checker.grade_cut_off and has_answer):
            raise Ended(Status.TRUNCATED, CUT_OFF.content, Cause.TOKEN_LIMIT)
        self.transcript.append(CUT_OFF)

    def _save_answer(self) -> None:
        if self._saves_answers and self._services.recorder:
            self._services.recorder.checkpoint(self.record())

    def _save_late(self) -> None:
        with self._services.shared.stop.catching():
            self._save_answer()

    def _role_of(self, model: ModelCaller) -> Role:
        if self.clock.cause == Cause.CHECKER_TIMEOUT:
            return "judge"
        return "model" if model.is_main else "helper"

    def _need_live_state(self) -> None:
        """No record holds what plugins kept in memory, so only solving again can bring it back."""
        if self._restored:
            self.ledger.start_over()


def timestamp(seconds: float) -> str:
    return _timestamp(int(seconds * 1000))


@lru_cache(maxsize=64)  # attempts begin in bursts
def _timestamp(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")
