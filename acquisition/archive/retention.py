"""Frames taken at a kiosk are kept only for a while. The decision and its scores stay."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update

from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture

BATCH = 100
SWEEP_EVERY_S = 60.0

log = logging.getLogger(__name__)


def expire(store: Store, hours: float) -> bool:
    """Remove a batch of frames that are older than this. False when there were none."""
    now = datetime.now(UTC)
    overdue = Capture.kiosk_frames_since <= now - timedelta(hours=hours)
    if store.station:  # one of several, whose setting must not cut another's short
        overdue = (Capture.kiosk_frames_since <= now) & (Capture.kiosk_frames_until <= now)
    with store.reading() as db:
        ids = db.scalars(select(Capture.id).where(overdue).limit(BATCH)).all()
    if ids:
        frameless = update(Capture).values(
            sha256=None, crc32=None, size_bytes=0, kiosk_frames_since=None
        )
        with store.files.changing(*ids) as confirm, store.writing() as db:
            db.execute(frameless.where(Capture.id.in_(ids)))
            confirm(db)
    return bool(ids)


@contextmanager
def enforced(store: Store, hours: float) -> Iterator[None]:
    """In the background, where an erasure that could not be finished is tried again too."""
    stopped = threading.Event()
    pause_s = min(SWEEP_EVERY_S, max(1.0, hours * 3600)) if hours else SWEEP_EVERY_S

    def sweep() -> None:
        while not stopped.is_set():
            try:
                if expire(store, hours):
                    continue
                store.finish_erasures()
            except Unavailable as error:
                log.warning("could not remove what is due to go: %s", error)
            except Exception:  # a busy database or a full disk must not end the sweeps
                log.exception("could not remove what is due to go")
            stopped.wait(pause_s)

    thread = threading.Thread(target=sweep, name="retention")
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
