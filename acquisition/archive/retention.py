"""Frames taken at a kiosk are kept only for a while. The decision and its scores stay."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import func, select, update

from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from swirbox.errors import Refusal
from swirbox.threads import in_background

BATCH = 100
SWEEP_EVERY_S = 60.0
JUMP = timedelta(seconds=30)  # the clock is off by less when it is merely being slewed

SINCE = Capture.kiosk_frames_since
KEPT = SINCE.is_not(None)

log = logging.getLogger(__name__)


def expire(store: Store, at_most_hours: float | None = None) -> bool:
    """Remove a batch of frames whose time is up. False when there were none."""
    now = datetime.now(UTC)
    if store.station:  # one of several, whose clock and setting must not decide for the others
        with store.reading() as db:
            now, at_most_hours = db.execute(select(func.now())).scalar_one(), None
    # A capture from the future tells that the clock has been set back. Its time starts anew.
    _shift(store, now + JUMP < SINCE, lambda since: now - since)
    overdue = KEPT & (Capture.kiosk_frames_until <= now)
    if at_most_hours is not None:
        overdue |= now - timedelta(hours=at_most_hours) >= SINCE
    with store.reading() as db:
        ids = db.scalars(select(Capture.id).where(overdue).limit(BATCH)).all()
    if ids:
        frameless = update(Capture).values(
            sha256=None, crc32=None, size_bytes=0, kiosk_frames_since=None
        )
        store.make_room()
        with store.files.changing(*ids) as confirm, store.writing(background=True) as db:
            db.execute(frameless.where(Capture.id.in_(ids)))
            confirm(db)
    return bool(ids)


class Clock:
    """Notices when this computer's clock is set, and moves the frames' time limits with it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._booted_at = _booted_at()
        self._last = 0  # the newest capture that was surely taken before

    def follow(self) -> None:
        with self._store.reading() as db:
            last = db.scalar(select(func.max(Capture.number))) or 0
        jump = (booted_at := _booted_at()) - self._booted_at
        if abs(jump) > JUMP:
            log.warning("the clock was set by %+.0f s; retention follows it", jump.total_seconds())
            before = (Capture.number <= self._last) | (datetime.now(UTC) - abs(jump) >= SINCE)
            _shift(self._store, KEPT & before, lambda _: jump)
        self._booted_at, self._last = booted_at, last


def _booted_at() -> datetime:
    return datetime.now(UTC) - timedelta(seconds=time.clock_gettime(time.CLOCK_BOOTTIME))


def _shift(store: Store, which: Any, by: Callable[[datetime], timedelta]) -> None:
    times: Any = Capture.number, SINCE, Capture.kiosk_frames_until
    with store.reading() as db:
        rows = db.execute(select(*times).where(which)).all()
    for start in range(0, len(rows), BATCH):
        store.make_room()
        with store.writing(background=True) as db:
            for number, since, until in rows[start : start + BATCH]:
                step = by(since)
                moved = {"kiosk_frames_since": since + step, "kiosk_frames_until": until + step}
                db.execute(update(Capture).where(KEPT, Capture.number == number).values(moved))


@contextmanager
def enforced(store: Store, at_most_hours: float | None = None) -> Iterator[None]:
    """In the background, where an erasure that could not be finished is tried again too.

    Frames keep the limit that they were taken under, unless this one is shorter.
    """
    clock = Clock(store)
    pause_s = min(SWEEP_EVERY_S, max(1.0, 3600 * (at_most_hours or 1)))

    def sweep(stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                if not store.station:
                    clock.follow()
                if expire(store, at_most_hours):
                    continue
                store.finish_erasures()
            except (Refusal, Unavailable) as error:
                log.warning("could not remove what is due to go: %s", error)
            except Exception:  # a busy database must not end the sweeps
                log.exception("could not remove what is due to go")
            stopped.wait(pause_s)

    with in_background({"retention": sweep}):
        yield
