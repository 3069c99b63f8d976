"""All that the driver asks of Dask: a scheduler, its workers, and a connection to each."""

import asyncio
import contextlib
import logging
import os
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import distributed
from dask.config import set as configured
from dask.system import CPU_COUNT
from distributed.comm.core import connect

from ape.errors import InputError, describe
from ape_dask import relay

cloudpickle.register_pickle_by_value(relay)

_CONNECT_SECONDS = 10
_NO_EXTRAS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


def local_workers(address: str) -> int:
    """How many workers `local` or `local:N` asks for; 0 for any other address."""
    if address.lower() == "local":
        return int(CPU_COUNT)
    counted = re.fullmatch(r"local:([1-9]\d{0,2})", address, re.I)
    if not counted and address.lower().startswith("local:"):
        raise InputError(f"--cluster {address}: write local:N, with N from 1 to 999 workers.")
    return int(counted[1]) if counted else 0


class Scheduler:
    """A Dask scheduler that can relay. Its methods raise OSError for what cannot be reached."""

    def __init__(self, client: Any) -> None:
        self._client = client

    async def workers(self) -> set[str]:
        if self._client.status != "running":
            raise ConnectionError("the connection closed")
        return set(await self._client.nthreads())

    @contextlib.asynccontextmanager
    async def host_on(self, worker: str) -> AsyncIterator[tuple[relay.Read, relay.Write]]:
        """Start a host, which lives as long as this connection to it."""
        client = self._client
        if not (await client.run(relay.prepare_worker, workers=[worker]))[worker]:
            raise InputError("ape-eval-dask is not installed there.")
        comm = await connect(client.scheduler.address, **client.connection_args)  # type: ignore[no-untyped-call]
        try:
            await comm.write({"op": relay.OPERATION, "worker": worker, "reply": False})
            yield comm.read, comm.write
        finally:
            comm.abort()


@contextlib.asynccontextmanager
async def scheduler_at(address: str) -> AsyncIterator[Scheduler]:
    """Connect to an address or by a scheduler file, or start a local cluster."""
    # Its last send can fail after the cluster has closed, and so after `_quiet` has ended.
    logging.getLogger("distributed.batched").setLevel(logging.WARNING)
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(_quiet("distributed"))
        stack.enter_context(_quiet("distributed.client"))
        try:
            where: dict[str, Any] = {"address": address}
            if count := local_workers(address):
                with configured(_NO_EXTRAS):
                    where["address"] = await stack.enter_async_context(_local_cluster(count))
            elif os.path.isfile(address):
                where = {"scheduler_file": address}
            elif not re.search(r":\d+/?$", address):
                raise InputError("it is neither `local`, nor host:port, nor a scheduler file")
            client: Any = distributed.Client(  # type: ignore[no-untyped-call]
                **where, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS
            )
            stack.push_async_callback(client.close)
            await _greet(client)
            await client.run_on_scheduler(relay.prepare_scheduler)
        except Exception as error:
            raise InputError(f"The cluster {address} cannot be used: {describe(error)}") from error
        yield Scheduler(client)


async def _greet(client: Any) -> None:
    try:
        # Dask's own timeout covers only the connecting, so it waits for ever on a mute server.
        await asyncio.wait_for(client, _CONNECT_SECONDS + 1)
    except Exception as error:
        raise InputError(f"no Dask scheduler answers there ({describe(error)})") from error


def _local_cluster(count: int) -> Any:
    return distributed.LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=count,
        threads_per_worker=1,
        processes=False,  # each worker starts a host process, and only relays for it
        memory_limit=0,
        host="127.0.0.1",  # without one, Dask finds its address by way of a public one
        protocol="tls",
        security=True,  # one-off certificates, or any user of this machine could run code
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it listens even without routes
        silence_logs=False,
        asynchronous=True,
    )


@contextlib.contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Dask logs a traceback for each lost connection, which the run reports in a line."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
