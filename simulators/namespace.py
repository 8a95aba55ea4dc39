"""A network of the process's own, in which a broadcast reaches nothing but loopback."""

import ctypes
import fcntl
import os
import socket
import struct
from functools import cache
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x1000_0000, 0x4000_0000
SIOCSIFFLAGS, SIOCSIFMTU, IFF_UP = 0x8914, 0x8922, 1


@cache
def isolate() -> None:
    """Call it before any thread is started. Raises OSError where the kernel does not allow it."""
    maps = {
        "setgroups": "deny",
        "uid_map": f"{os.geteuid()} " * 2 + "1",
        "gid_map": f"{os.getegid()} " * 2 + "1",
    }
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNET):
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    _set(SIOCSIFFLAGS, IFF_UP)


def set_mtu(mtu: int) -> None:
    isolate()
    _set(SIOCSIFMTU, mtu)


def _set(request: int, value: int) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        fcntl.ioctl(line, request, struct.pack("16si20x", b"lo", value))
