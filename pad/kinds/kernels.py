"""How the texture models' inner loops are compiled and spread over the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

A = TypeVar("A")
B = TypeVar("B")

# Without forceinline, a kernel that calls another rounds differently once it comes from the cache.
kernel: Callable[[Callable[..., Any]], Any] = numba.njit(
    cache=True, nogil=True, fastmath=True, forceinline=True, error_model="numpy"
)


def in_parallel(work: Callable[[A], B], parts: Iterable[A]) -> list[B]:
    """`work` on each part, on at most NUMBA_NUM_THREADS threads.

    The threads last for one call: numba's own pools are unsafe either after a fork or when two
    threads call at once, and a shared pool would queue a capture behind a rescoring.
    """
    with ThreadPoolExecutor(vars(numba.config)["NUMBA_NUM_THREADS"]) as pool:
        return list(pool.map(work, parts))
