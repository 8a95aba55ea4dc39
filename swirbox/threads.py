"""Work that goes on in the background for as long as a block lasts."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Event, Thread


@contextmanager
def in_background(work: Mapping[str, Callable[[Event], None]]) -> Iterator[None]:
    """A thread for each name. Each is given an event, and must return soon after it is set."""
    stopped = Event()
    threads = [Thread(target=one, args=[stopped], name=name) for name, one in work.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopped.set()
        for thread in threads:
            thread.join()
