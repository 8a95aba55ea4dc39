"""Workers on this machine.

Not a `ProcessPoolExecutor`: there one death fails every worker's task, and running ones cannot be
stopped. Here a task may be an hour's training.
"""

import fcntl
import os
import select
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe

from swirbox.errors import OutOfReach
from swirbox.workers.payload import ONE_THREAD, Done, Payload, carry_out

TRIES = 3
NICE = 10  # a tenth of a contested core; at 19, a busy station would starve the work for minutes
# Else glibc gives an image's arrays back and faults them in anew: a quarter of SIFT's time.
KEEP_MEMORY = {"MALLOC_TOP_PAD_": str(64 << 20)}


def python(main: Callable[[], None], handle: int, env: dict[str, str]) -> "subprocess.Popen[bytes]":
    """A process of our own code that runs `main`, with a socket whose number is its argument."""
    code = (
        f"from {__name__} import end_with_parent; end_with_parent(); "
        f"from {main.__module__} import {main.__name__} as main; main()"
    )
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code, str(handle)],
        stdin=subprocess.PIPE,
        pass_fds=[handle],
        env=os.environ | env | {"PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0,  # Ctrl-C is for the parent, which then ends it
    )


def end_with_parent() -> None:
    """The kernel kills this process when its stdin closes, even while a C call holds the GIL."""
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:  # nothing is ever written, so the parent has gone already
        os._exit(1)


class Processes:
    """Each is started when there is first work for it, and is waited on by a thread of its own."""

    def __init__(self, count: int, low_priority: bool = False) -> None:
        self._count, self._low_priority = count, low_priority
        self._threads = ThreadPoolExecutor(count, "worker")
        self._children: dict[int, _Child] = {}  # by thread
        self._lock = threading.Lock()
        self._closed = False

    def count(self) -> int:
        return self._count

    def sender(self, work: Payload) -> Callable[[Payload], Future[Done]]:
        return lambda items: self._threads.submit(self._ask, work, items)

    def result(self, future: Future[Done]) -> Done:
        return future.result()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._children.values():
                child.process.kill()
        self._threads.shutdown(cancel_futures=True)
        while self._children:
            self._children.popitem()[1].close()

    def _ask(self, work: Payload, items: Payload) -> Done:
        thread = threading.get_ident()
        for _ in range(TRIES):
            with self._lock:
                if self._closed:
                    break
                if thread not in self._children:
                    self._children[thread] = _Child(self._low_priority)
            try:
                answer = self._children[thread].ask(work, items)
            except (EOFError, OSError):
                with self._lock:
                    self._children.pop(thread).close()
                continue
            if isinstance(answer, Exception):
                raise answer
            return answer
        raise OutOfReach(
            f"{TRIES} worker processes died on the same work. If memory ran out, use fewer workers"
        )


class _Child:
    def __init__(self, low_priority: bool) -> None:
        self._pipe, theirs = Pipe()
        self._has = ""  # the id of the work that it has open
        with theirs:
            self.process = python(main, theirs.fileno(), ONE_THREAD | KEEP_MEMORY)
        if low_priority:
            os.setpriority(os.PRIO_PROCESS, self.process.pid, NICE)

    def ask(self, work: Payload, items: Payload) -> Done | Exception:
        self._pipe.send((replace(work, pickled=b"") if work.id == self._has else work, items))
        answer = self._pipe.recv()
        self._has = "" if isinstance(answer, Exception) else work.id
        return answer

    def close(self) -> None:
        with self._pipe, self.process:
            self.process.kill()


def _serve(pipe: Connection) -> None:
    while True:
        work, items = pipe.recv()
        try:
            pipe.send(carry_out(work, items))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            pipe.send(error)


def main() -> None:
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
