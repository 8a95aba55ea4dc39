"""Working on a few files at once, so that hashing, writing and waiting for the disk overlap."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

THREADS = 4

T = TypeVar("T")
R = TypeVar("R")


def overlapped(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """`map` on a few threads, which reads no further ahead than they can use."""
    with ThreadPoolExecutor(THREADS, "files") as pool:
        window: deque[Future[R]] = deque()
        for item in items:
            window.append(pool.submit(work, item))
            if len(window) > THREADS:
                yield window.popleft().result()
        for future in window:
            yield future.result()
