"""The tool that the model calls."""

from contextlib import AsyncExitStack
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from ape.attempt import Attempt
from ape.errors import InputError
from ape.text import shorten
from ape_julia.client import Client
from ape_julia.protocol import PORT, TIMEOUT, Call, Seconds

_MARGIN = 15


class _Settings(BaseModel):
    server_ip: Annotated[str, Field(pattern=r"^([\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.]*)$")]
    server_port: Annotated[int, Field(ge=1, le=65_535)]
    response_timeout: Seconds | None
    execution_timeout: Seconds | None
    max_result_len: Annotated[int, Field(ge=1)]


class Julia:
    """APE makes one for each attempt. They share the run's connection."""

    name = "execute_julia_code"
    on_resume = "recall"  # each call starts clean, so there is no state to get back

    def __init__(
        self,
        attempt: Attempt,
        server_ip: str = "127.0.0.1",
        server_port: int = PORT,
        response_timeout: float | None = None,
        execution_timeout: float | None = None,
        max_result_len: int = 10_000,
    ) -> None:
        try:
            settings = _Settings(
                server_ip=server_ip,
                server_port=server_port,
                response_timeout=response_timeout,
                execution_timeout=execution_timeout,
                max_result_len=max_result_len,
            )
        except ValidationError as error:
            problem = error.errors()[0]
            key = problem["loc"][0]
            fix = "Give a host name or an address alone" if key == "server_ip" else problem["msg"]
            raise InputError(f"{key} = {problem['input']!r}: {fix}.") from None
        self._attempt = attempt
        self._settings = settings
        response = settings.response_timeout
        self._execution = settings.execution_timeout or min(
            TIMEOUT, 0.9 * (response or 2 * TIMEOUT)
        )
        self._response = response or self._execution + _MARGIN
        if self._response <= self._execution:
            raise InputError(
                "response_timeout must be longer than execution_timeout, "
                "or slow code would look like a dead server."
            )

    async def __aenter__(self) -> Self:
        address = self._settings.server_ip, self._settings.server_port
        self._client = await self._attempt.engine.resource(
            (Client, address), lambda: Client(*address)
        )
        with self._attempt.clock.paused():
            await self._client.check(self._response)
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def __call__(self, code: str) -> dict[str, Any]:
        """Run Julia code. Gives the status, what it printed, and its last value or its error.

        Each call starts clean: no variable, function, import or file is kept from an earlier one.
        """
        async with AsyncExitStack() as held:
            with self._attempt.clock.paused():
                await held.enter_async_context(self._client.turn)
            call = Call(code=code, timeout=self._execution)
            outcome = await self._client.execute(call, self._response)
        last = "result" if outcome.status == "success" else "error"
        return {
            "status": outcome.status,
            "stdout": self._shown(outcome.stdout),
            last: self._shown(getattr(outcome, last)),
        }

    def _shown(self, value: object) -> str:
        return shorten("" if value is None else str(value), self._settings.max_result_len)
