"""The calls of one attempt. Each is answered from the journal, or else made, saved and counted."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from ape._calls.call import Call, OutOfPatience
from ape._calls.caller import ModelCaller
from ape._run.clock import Clock
from ape._run.origin import Origin
from ape._run.recall import Recall
from ape._run.shared import Shared
from ape.attempt import Attempt
from ape.errors import Ended, Fault, Stopped, describe
from ape.executor import Job, JournalEntry, Recorder
from ape.messages import Message, ToolCall
from ape.model import Reply, Request
from ape.provider import Overflow, Rejected, Transient
from ape.record import Cause, Role, Usage, add_by_role
from ape.tool import OnResume

UNREACHABLE = "unreachable"
"""The `kind` of a tool's result that only says that the tool could not connect."""


class StartOver(Fault):
    """The attempt cannot go on from where it was taken up, and must catch up from its start."""


class Ledger:
    """Knows what its attempt has spent, and which of its calls got no reply."""

    def __init__(self, job: Job, shared: Shared, recorder: Recorder | None) -> None:
        self.recall = Recall(job)
        self.usage, self.usage_by_role = job.spent()
        self.has_called = False
        self.must_start_over = False
        self.written: list[JournalEntry] = []
        self._unsettled_commands = 0
        self._shared = shared
        self._recorder = recorder if job.counted else None
        self._memo: dict[Any, Any] = {}
        self._recalled: dict[bytes, int] = {}
        self._times_asked: dict[str, int] = {}
        self._answered = 0
        self._unanswered: dict[Any, BaseException] = {}

    @property
    def is_one_reply(self) -> bool:
        """Whether a single reply, which is in the journal, is all that was paid for."""
        return self.usage.calls == len(self.written) == 1 and self.written[0].reply is not None

    async def call_model(
        self,
        attempt: Attempt,
        clock: Clock,
        model: ModelCaller,
        request: Request,
        *,
        optional: bool,
    ) -> Reply:
        """`optional` means that the attempt is sound without a reply."""
        self.has_called = True
        key = self.recall.key_of(request, attempt.messages, model.key)
        call = self._new_call(attempt, clock, model, request, key)
        if entry := self.recall.take(key):
            self._recalled[model.key] = request.recalled + 1
            _catch_up(clock, entry)
            return _reply_in(entry)
        self.go_live()
        clock.check()  # or the next beat would cancel this call, and it would look like a stall
        answered_before = self._answered
        # It makes up for a call that has failed, and not for one that fails beside it.
        failed_before = self._unanswered.copy()
        try:
            reply = await self._call_live(attempt, clock, model, call, key)
        except Ended:
            raise
        except asyncio.CancelledError:
            if self._answered == answered_before and not optional:  # or else it lost a race
                problem = "A call was cancelled before the provider had answered it"
                self._unanswered[key] = Fault(problem, cause=Cause.OUTAGE)
            raise
        except Exception as error:
            Origin(Cause.MODEL, type(model.model).__name__).mark(error)
            if request.role == "user" and isinstance(error, Fault | Stopped):
                # Or `[model]` would be suspected.
                error.args = (f"The simulated user's model, {model.name!r}: {error}",)
            if not optional:
                # A rejected request may be mended. Any other must be answered as it was.
                self._note_unanswered(model.key if isinstance(error, Rejected) else key, error)
            elif not isinstance(error, Stopped):
                self._write(attempt, clock, request=key, failure=describe(error), role=request.role)
            raise
        self._answered += 1
        for failed, failure in failed_before.items():
            if failed in (key, model.key) and self._unanswered.get(failed) is failure:
                del self._unanswered[failed]
        clock.check()
        return reply

    async def call_tool(
        self,
        attempt: Attempt,
        clock: Clock,
        call: ToolCall,
        on_resume: OnResume,
        run: Callable[[], Awaitable[Message]],
    ) -> Message:
        try:
            if on_resume != "repeat":
                return await self._call_once(attempt, clock, call, on_resume == "workspace", run)
            if not self.recall.is_catching_up:
                return await run()
            with clock.paused():  # the next reply from the journal brings the time that it took
                return await run()
        except (Fault, Stopped) as error:
            self._note_unanswered(call.id, error)
            raise

    def spend(
        self,
        attempt: Attempt,
        clock: Clock,
        usage: Usage,
        role: Role,
        key: str = "",
        reply: Reply | None = None,
    ) -> None:
        """Count a call, and save it with the reply that it got, if any."""
        self.usage.add(usage)
        add_by_role(self.usage_by_role, role, usage)
        self._shared.budget.spend(usage)
        if usage.calls:
            self._write(attempt, clock, usage=usage, role=role, request=key, reply=reply)

    def drop_judges_replies(self, attempt: Attempt, clock: Clock) -> None:
        """Call when the checker has broken. The same replies would break it again."""
        if "judge" in self.usage_by_role:
            self._write(attempt, clock, drops_judges_replies=True)

    def go_live(self) -> None:
        """Call before anything is done that the journal does not hold."""
        if self.must_start_over or self.recall.workspace_is_ahead:
            self.start_over()

    def start_over(self) -> None:
        self.must_start_over = True
        raise StartOver

    def raise_if_unanswered(self) -> None:
        """Raise what a call raised, if a solver, a middleware or a checker has swallowed it."""
        if self._unanswered:
            raise next(iter(self._unanswered.values()))

    def _new_call(
        self, attempt: Attempt, clock: Clock, model: ModelCaller, request: Request, key: str
    ) -> Call:
        def on_retry(seconds: float, error: Transient) -> None:
            attempt.log.warning("retry", wait=seconds, reason=str(error))

        def on_billed_failure(usage: Usage) -> None:
            self.spend(attempt, clock, usage, request.role)

        request.memo = self._memo
        request.recalled = self._recalled.get(model.key, 0)
        patience = None if request.role == "user" else clock.limit
        call = Call(request, patience, on_retry, on_billed_failure)
        if request.role == "model":
            request.on_phase = partial(setattr, attempt, "activity")
            if model.batcher:
                # An attempt may ask the same thing twice, and then wants two replies.
                times = self._times_asked[key] = self._times_asked.get(key, 0) + 1
                call.batch_key = model.batcher.key_of(attempt.id, attempt.run, key, times)
        return call

    async def _call_live(
        self, attempt: Attempt, clock: Clock, model: ModelCaller, call: Call, key: str
    ) -> Reply:
        role = call.request.role
        is_solving = clock.cause == Cause.ATTEMPT_TIMEOUT and role != "user"
        try:
            with clock.paused():
                answered = await model.call(call)
        except Overflow as error:
            if error.cause == Cause.CONTEXT_WINDOW:
                self._write(attempt, clock, request=key, overflow=error.message, role=role)
            raise
        except OutOfPatience as error:
            if error.arriving and is_solving:
                raise clock.out_of_time() from None
            problem = f"The provider gave no reply in [run] {clock.cause} = {clock.limit:g} s"
            raise Fault(problem, cause=Cause.OUTAGE) from None
        if is_solving:  # a judge's or a simulated user's time is not the answer's doing
            clock.count_call(answered.seconds)
        self.spend(attempt, clock, answered.usage, role, key, answered.reply)
        return answered.reply

    async def _call_once(
        self,
        attempt: Attempt,
        clock: Clock,
        call: ToolCall,
        in_workspace: bool,
        run: Callable[[], Awaitable[Message]],
    ) -> Message:
        key = self.recall.key(attempt.messages, attempt.messages, call.name, call.arguments)
        if (entry := self.recall.take(key, in_workspace=in_workspace)) and entry.result:
            _catch_up(clock, entry)
            return replace(entry.result, tool_call_id=call.id)
        if in_workspace:
            self.go_live()
            self._unsettled_commands += 1  # a stop in mid-call spoils the folder
            self._write(attempt, clock)
        result = await run()
        if result.kind == UNREACHABLE:
            return result
        if in_workspace:
            self._unsettled_commands -= 1
        self._write(attempt, clock, request=key, result=result, used_workspace=in_workspace)
        return result

    def _note_unanswered(self, key: Any, error: Exception) -> None:
        self._unanswered[key] = error
        if isinstance(error, Stopped):
            self._shared.stop.set(str(error))

    def _write(self, attempt: Attempt, clock: Clock, **fields: Any) -> None:
        if self._recorder is None:
            return
        settled = not self._unsettled_commands
        resumable = settled and attempt.resumable_workspace and attempt.workspace
        entry = JournalEntry(
            attempt.id,
            attempt.run,
            calls=self.usage.calls,
            seconds=round(clock.used, 3),
            part=self.recall.part,
            workspace=str(attempt.workspace) if resumable else None,
            **fields,
        )
        self._recorder.journal(entry)
        self.written.append(entry)


def _catch_up(clock: Clock, entry: JournalEntry) -> None:
    clock.set(entry.seconds)
    clock.check()


def _reply_in(entry: JournalEntry) -> Reply:
    """The reply that an earlier try got, or raise what it got instead."""
    if entry.failure is not None:
        raise Rejected(entry.failure)
    if entry.reply is None:
        raise Overflow(entry.overflow or "")
    return entry.reply
