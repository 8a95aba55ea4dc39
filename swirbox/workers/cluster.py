"""Workers on a Dask cluster. Its scheduler gives a lost worker's tasks to the others."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import dask
import distributed

from swirbox.errors import OutOfReach
from swirbox.workers.payload import Done, Payload, carry_out

CONNECT_S = 3
SMALL_BYTES = 1 << 20
NO_WORKERS_S = 20  # longer than a nanny takes to replace one


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its troubles are raised here
        try:
            asyncio.run(_greet(address))
            self._client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = str(error.__cause__ or error) or "timed out"
            raise OutOfReach(
                f"no Dask scheduler answers at {address} ({cause}). "
                "Start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
            ) from None
        self._executor = self._client.get_executor(pure=False)
        self._count, self._counted_s = 0, 0.0

    def count(self) -> int:
        """Workers may come and go. With none left, work would wait for ever."""
        deadline_s = time.monotonic() + NO_WORKERS_S
        while not self._count or time.monotonic() > self._counted_s + 1:
            if self._client.status != "running":
                raise self._lost()
            try:
                self._count = len(self._client.nthreads())
            except OSError:
                raise self._lost() from None
            self._counted_s = time.monotonic()
            if not self._count:
                if self._counted_s > deadline_s:
                    raise OutOfReach(
                        f"the Dask scheduler at {self._address} has had no workers for "
                        f"{NO_WORKERS_S} s. Run `dask worker` where swirbox is installed"
                    )
                time.sleep(0.1)
        return self._count

    def sender(self, work: Payload) -> Callable[[Payload], Future[Done]]:
        if len(work.pickled) < SMALL_BYTES:  # shared, it would draw the tasks to one worker
            return partial(self._executor.submit, carry_out, work)
        # A task's result and not scattered data, which would be lost with the worker that held it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}):
            shared = self._client.submit(lambda: work, key=f"work-{work.id}")
        return partial(self._executor.submit, carry_out, shared)

    def result(self, future: Future[Done]) -> Done:
        if future.cancelled():
            raise self._lost()
        try:
            return future.result()
        except distributed.KilledWorker:
            raise OutOfReach(
                "several Dask workers died on the same work; their logs may tell why"
            ) from None
        except RuntimeError as error:
            if isinstance(error.__cause__, ImportError):
                raise OutOfReach(f"the Dask scheduler needs swirbox: {error.__cause__}") from None
            raise

    def close(self) -> None:
        self._client.close()

    def _lost(self) -> OutOfReach:
        return OutOfReach(f"the connection to the Dask scheduler at {self._address} was lost")


async def _greet(address: str) -> None:
    """A `Client` that failed to connect cannot be closed, and holds up the exit."""
    security = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, connection_args=security, timeout=CONNECT_S) as scheduler:
        await asyncio.wait_for(scheduler.identity(), CONNECT_S)
