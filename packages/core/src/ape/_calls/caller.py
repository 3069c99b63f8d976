"""Every model call goes through here: the gate, the budget, a deadline and the retries."""

import math
import time
from collections.abc import Awaitable, Callable, Hashable

from msgspec.structs import replace

from ape._base.uptime import Deadline, Uptime
from ape._calls.batches.batcher import Batcher
from ape._calls.caching import PromptCache
from ape._calls.call import Answered, Call, OutOfPatience
from ape._calls.gate import CallGate
from ape._calls.prices import Profile
from ape._calls.retry import FailedTry, Retries
from ape._calls.stop import StopSignal
from ape.config import Config, ModelSettings
from ape.errors import Fault, InputError, Stopped
from ape.executor import Budget
from ape.messages import Message, estimate_tokens, tool_call
from ape.model import Model, Reply, Request
from ape.provider import BadToolCall, RateLimited, Rejected, Transient, Unreachable, names_a_setting
from ape.record import Cause, Usage
from ape.text import shorten

_LONGEST_WAIT = 3600


class ModelCaller:
    """One model, as the attempts of a run call it. Plugins see it as an `ape.attempt.Caller`."""

    def __init__(
        self,
        model: Model,
        settings: ModelSettings,
        config: Config,
        *,
        key: bytes,
        gate: CallGate,
        budget: Budget,
        stop: StopSignal,
        uptime: Uptime,
        queue: Hashable = None,
    ) -> None:
        self.model = model
        self.name = settings.name
        self.key = key
        """Tells it from the run's other models."""
        self.is_main = settings is config.model
        self.recorded = model.recorded
        self.speaks = model.speaks
        self.cache = PromptCache(model.cache) if model.cache and settings.prompt_cache else None
        self.batcher: Batcher | None = None
        self._profile = Profile(model, settings)
        self._gate = gate
        self._way_in = gate.share(queue)
        self._options = settings.options
        self._timeout = settings.timeout
        self._waits = config.solver.rate_limit_backoff_seconds
        self._budget = budget
        self._stop = stop
        self._uptime = uptime
        self._reached = False
        self._has_replied = False
        if config.run.max_cost and self.price(Usage(1, 1, 1)) is None:
            raise InputError(_price_needed(settings.name, is_main=self.is_main))

    @property
    def window(self) -> int | None:
        return self._profile.window

    @property
    def is_withdrawn(self) -> bool:
        """Whether the price list says that the provider is ending this model."""
        return self._profile.is_withdrawn

    @property
    def has_batches(self) -> bool:
        return self.model.batch_api() is not None

    def require_likelihoods(self) -> None:
        if not self.model.gives_likelihoods:
            raise InputError(
                f"The model {self.name!r} does not give the probability of a text. That needs a "
                "server whose /v1/completions takes `echo`, such as vLLM."
            )
        if self.batcher:
            raise InputError("--batch cannot ask for the probability of a text. Leave it out.")

    def price(self, usage: Usage, *, batch: bool = False) -> float | None:
        return self._profile.price(usage, ("batch",) if batch else ())

    def call(self, call: Call) -> Awaitable[Answered]:
        """Call until there is a reply, or until the retries are used up."""
        if call.batch_key and self.batcher and self.batcher.takes(call.batch_key):
            return self._retrying(call, self._try_in_batch)
        if self.cache and self.cache.bears_on(call.request):
            return self.cache.call(call.request, lambda: self._retrying(call, self._try))
        return self._retrying(call, self._try)

    async def _retrying(
        self, call: Call, try_once: Callable[[Call, int], Awaitable[Answered]]
    ) -> Answered:
        served = self._gate.served
        try:
            return await try_once(call, served)
        except FailedTry as failure:
            first = failure
        return await self._try_again(call, try_once, first)

    async def _try_again(
        self, call: Call, try_once: Callable[[Call, int], Awaitable[Answered]], first: FailedTry
    ) -> Answered:
        served = 0

        async def sleep(seconds: float, error: Transient) -> None:
            nonlocal served
            served = self._gate.served
            call.on_retry(seconds, error)
            await self._stop.sleep(seconds)

        return await Retries(self._waits, sleep).after(first, lambda: try_once(call, served))

    async def _try(self, call: Call, served_before: int) -> Answered:
        gate = self._gate
        await self._way_in.enter()
        beside_others = gate.inside > 1
        try:
            await self._budget.admit()
            self._stop.check()  # the budget knows only whether the whole command has stopped
            answered = await self._send(call)
        except Transient as error:
            self._note_failure(error, call)
            if not isinstance(error, RateLimited):
                raise FailedTry(error) from error
            raise FailedTry(
                error,
                crowded_out=beside_others or gate.inside > 1,
                queued=gate.served > served_before,
            ) from error
        else:
            self._reached = True
            return answered
        finally:
            self._way_in.leave()

    async def _try_in_batch(self, call: Call, served_before: int) -> Answered:
        assert self.batcher and call.batch_key
        if not self.batcher.takes(call.batch_key):  # it has failed in a batch of an earlier command
            return await self._try(call, served_before)
        try:
            reply = await self._usable_reply(call, self.batcher.ask(call.batch_key, call.request))
        except Transient as error:
            self._note_failure(error, call, ("batch",))
            raise FailedTry(error) from error
        reply.billed_as = ("batch", *(word for word in reply.billed_as if word == "us"))
        return Answered(reply, self._usage(call.request, reply), 0.0)

    async def _send(self, call: Call) -> Answered:
        request = call.request
        request.phase = None
        request.heard = -math.inf
        seconds = min(self._timeout, call.patience or self._timeout)
        flight = self._gate.send(request)
        deadline = Deadline(
            self._uptime, lambda: seconds - flight.seconds(), flight.first_look(seconds)
        )
        try:
            with flight, deadline:
                reply = await self._usable_reply(call, self.model.complete(request))
        except TimeoutError:
            if deadline.expired and seconds < self._timeout:
                silence = time.monotonic() - request.heard
                raise OutOfPatience(arriving=silence < seconds / 2) from None
            raise Transient(f"No full reply in [model] timeout = {self._timeout:g} s") from None
        return Answered(reply, self._usage(request, reply), flight.seconds())

    async def _usable_reply(self, call: Call, coming: Awaitable[Reply]) -> Reply:
        try:
            reply = await coming
        except BadToolCall as error:
            reply = _with_unreadable_call(error)
        except Rejected as error:
            if error.usage:
                call.on_billed_failure(self._priced(error.usage))
            # After a reply under the same settings, this request alone is at fault.
            # So is another program's, whose writer may try again with other settings.
            is_alone = self._has_replied or call.request.verbatim
            if is_alone or not names_a_setting(error, self._options):
                raise
            raise Stopped(f"The model cannot be called with these settings. {error}") from None
        if not is_reply(reply):
            raise Fault(
                f"The model {type(self.model).__name__} must return an ape.model.Reply that holds "
                f"a Message of text, not {shorten(repr(reply), 200)}",
                cause=Cause.MODEL,
            )
        if len(reply.likelihoods) != len(call.request.continuations):
            problem = "must return one likelihood for each continuation"
            raise Fault(f"The model {type(self.model).__name__} {problem}", cause=Cause.MODEL)
        self._has_replied = True
        return reply

    def _note_failure(self, error: Transient, call: Call, billed_as: tuple[str, ...] = ()) -> None:
        if error.usage:
            call.on_billed_failure(self._priced(error.usage, billed_as=billed_as))
        if not isinstance(error, Unreachable):
            self._reached = True
        elif not self._reached:
            raise Stopped(f"{error}. Is the server running, and [model] base_url right?") from None
        if error.wait > _LONGEST_WAIT:
            raise Stopped(f"The provider asks to wait {error.wait:.0f} s. {error}") from None

    def _usage(self, request: Request, reply: Reply) -> Usage:
        if reply.usage:
            return self._priced(reply.usage, reply.cost, reply.billed_as)
        guess = Usage(1, estimate_tokens(request.messages), estimate_tokens([reply.message]))
        return Usage(
            calls=1,
            input_tokens=0,
            output_tokens=0,
            estimated_tokens=guess.tokens,
            unpriced_calls=int(not self.model.free),
            dollars=self.price(guess) or 0.0,
        )

    def _priced(
        self, reported: Usage, cost: float | None = None, billed_as: tuple[str, ...] = ()
    ) -> Usage:
        usage = replace(reported)
        if cost is None and (cost := self._profile.price(usage, billed_as)):
            usage.saved = self._profile.saving(usage, billed_as, cost) or usage.saved
        usage.unpriced_calls = int(cost is None)
        if cost is None and billed_as:  # if only its tier is unknown, caps count the usual price
            cost = self.price(usage)
        usage.dollars = cost or 0.0
        return usage


def _price_needed(name: str, *, is_main: bool) -> str:
    need = f"[run] max_cost needs the price of {name!r}, which is not known."
    prices = "prices = { input = ..., output = ... }, in dollars per million tokens."
    if not is_main:
        return f"{need} Give that model a table with {prices}"
    return (
        f"{need} Set [model] {prices} That holds for every --model; for one, use "
        "--set 'PROVIDER:NAME.prices={...}'."
    )


def _with_unreadable_call(error: BadToolCall) -> Reply:
    """The provider keeps the call to itself, so one stands in for it that can only fail."""
    problem = f"Your call of a tool could not be read: {shorten(str(error), 300)}"
    call = replace(tool_call("unreadable_call", {}), problem=problem)
    return Reply(Message("assistant", "", tool_calls=(call,)), usage=error.usage)


def is_message(value: object) -> bool:
    """Whether a component gave a message that can be sent and saved."""
    return isinstance(value, Message) and isinstance(value.content, str)


def is_reply(value: object) -> bool:
    """Whether a component gave a reply that can be used."""
    return (
        isinstance(value, Reply)
        and is_message(value.message)
        and value.finish in ("stop", "length", "refusal")
        and (value.usage is None or isinstance(value.usage, Usage))
    )
