"""Keeping training out of the kernel."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Have this process use its freed memory again.

    glibc maps each large tensor on its own and unmaps it when it is freed. The kernel then faults
    in and clears the same hundreds of megabytes at every step, which takes up to half the time.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_MAX, 0)
    mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
