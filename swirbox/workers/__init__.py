"""One way to share out work: in this process, on local processes, or on a Dask cluster."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from importlib.util import find_spec
from typing import Protocol, Self, TypeVar

from swirbox.workers.payload import Done, Payload, Unseen, readable
from swirbox.workers.processes import Processes

A = TypeVar("A")
B = TypeVar("B")

WORKER_BYTES = 2 << 30  # of memory, for each local worker by default
TRIAL_S = 0.2  # of work in this process, from which the rest is estimated
START_S = 2.0  # to start a process and build a model in it
CHUNK_S = 0.3  # of work in one message
MAX_CHUNK = 32
MAX_AHEAD = 32  # chunks a worker, finished while an earlier one is not


class Pool(Protocol):
    def count(self) -> int: ...
    def sender(self, work: Payload) -> Callable[[Payload], Future[Done]]: ...
    def result(self, future: Future[Done]) -> Done: ...
    def close(self) -> None: ...


class Workers:
    """Up to `count` local processes once they are worth starting; or `pool`, for everything."""

    def __init__(self, count: int = 1, pool: Pool | None = None) -> None:
        self._count = count
        self._pool = pool

    @classmethod
    def open(
        cls, scheduler: str | None = None, count: int | None = None, background: bool = False
    ) -> Self:
        """In the `background`, nothing runs in this process, and local workers give way to it."""
        if scheduler and count:
            raise ValueError("give a scheduler or a number of local workers, not both")
        if scheduler:
            if not find_spec("distributed"):
                raise ValueError("a scheduler needs Dask: in a clone, pip install '.[cluster]'")
            from swirbox.workers.cluster import Cluster

            return cls(pool=Cluster(scheduler))
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        cores = len(os.sched_getaffinity(0)) // (2 if background else 1)
        count = count or max(min(cores, memory // WORKER_BYTES), 1)
        return cls(pool=Processes(count, low_priority=True)) if background else cls(count)

    @property
    def alone(self) -> bool:
        return self._count == 1 and not self._pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()

    def map(self, work: Callable[[A], B], items: Sequence[A], long: bool = False) -> Iterator[B]:
        """`work` of each item, in order. It may be done twice, so it must come out the same.

        Items that are `long` go out at once, and singly. Name files by `Path`, so that a worker
        which cannot read one is an error.
        """
        done = 0
        if self.alone or not (self._pool or long):
            done = yield from self._here(work, items)
        if done < len(items):
            self._pool = self._pool or Processes(self._count)
            yield from _share_out(self._pool, work, items[done:], long)

    def _here(self, work: Callable[[A], B], items: Sequence[A]) -> Generator[B, None, int]:
        """Until processes would finish sooner, start and all. Returns how many it did."""
        wall_s = cpu_s = 0.0
        for index, item in enumerate(items):
            if self._count > 1 and wall_s > TRIAL_S:
                left = len(items) - index
                saving_s = (wall_s - cpu_s / min(self._count, left)) / (index - 1) * left
                if left > 1 and saving_s > START_S:
                    return index
            wall, cpu = time.perf_counter(), time.process_time()
            result = work(item)
            if index:  # the first loads what the others need
                wall_s += time.perf_counter() - wall
                cpu_s += time.process_time() - cpu
            yield result
        return len(items)


HERE = Workers()


def _share_out(pool: Pool, work: Callable[[A], B], items: Sequence[A], long: bool) -> Iterator[B]:
    """No worker has more than two chunks to do, and none gets more while the caller pauses."""
    send = pool.sender(Payload.of(work))
    chunks: deque[tuple[Sequence[A], Future[Done]]] = deque()
    most, each = (1, 1) if long else (MAX_CHUNK, 2)  # a long item waits here for the first idle one
    sent, size = 0, 1
    while chunks or sent < len(items):
        count = pool.count()
        busy = [future for _, future in chunks if not future.done()]
        while sent < len(items) and len(busy) < each * count and len(chunks) < MAX_AHEAD * count:
            share = -((sent - len(items)) // (2 * count))  # so that all end at about one time
            chunk = items[sent : sent + min(size, share)]
            busy.append(send(Payload.of(chunk)))
            chunks.append((chunk, busy[-1]))
            sent += len(chunk)
        if not chunks[0][1].done():
            wait(busy, 1, FIRST_COMPLETED)
            continue
        chunk, future = chunks.popleft()
        try:
            results, seconds = pool.result(future)
        except Unseen as error:
            if readable(error.filename):
                raise
            chunks.appendleft((chunk, send(Payload.of(chunk))))  # it has been erased meanwhile
            continue
        size = max(1, min(most, int(len(chunk) * CHUNK_S / (seconds + 1e-6))))
        yield from results
