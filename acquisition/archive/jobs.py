"""Long work, with progress and cancel. Its state is its row, which any station can read."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal, TypeVar, get_args

from pydantic_core import to_jsonable_python
from sqlalchemy import func, select, update

from acquisition.storage.outages import PROBE_EVERY_S, Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Job
from devices.errors import DeviceError
from swirbox.errors import Conflict, DiskFull, Refusal
from swirbox.progress import Track

Kind = Literal["replay", "export", "import", "rescore"]
JobState = Literal["running", "done", "failed"]  # it is `running` while it waits for its turn too

MAX_RUNNING = 20
SAVE_EVERY_S = 0.2
SLICE_S = 0.002  # of work, after which a job gives way to a capture
REST_PER_WORK = 4
INTERRUPTED = "interrupted: swirbox was stopped"

T = TypeVar("T")

log = logging.getLogger(__name__)


def run(store: Store, job: Job, work: Callable[[Track], T], track: Track) -> T:
    """Here and now, as the command line does."""
    _add(store, job)
    return _recorded(store, job, work, track)


def _add(store: Store, job: Job) -> None:
    job.station = store.station
    store.make_room()
    with store.writing() as db:
        db.add(job)


def _recorded(store: Store, job: Job, work: Callable[[Track], T], track: Track) -> T:
    """Keep its progress and outcome in its row. `work` is stopped by an exception from `Track`."""

    def saving(items: Sequence[Any], label: str) -> Iterator[Any]:
        job.stage, job.done, job.total, due_s = label, 0, len(items), 0.0
        for item in track(items, label):
            if time.monotonic() > due_s:
                if stop := _save(store, job):
                    raise Conflict("cancelled", stop)
                due_s = time.monotonic() + SAVE_EVERY_S
            yield item
            job.done += 1

    try:
        result = work(saving)
        job.state, job.result = "done", to_jsonable_python(result)
    except BaseException as error:
        job.state, job.error = "failed", str(error) or INTERRUPTED
        job.code = getattr(error, "code", None)
        raise
    finally:
        _save(store, job)
    return result


def _save(store: Store, job: Job) -> str | None:
    """Gives why it has been asked to stop, if it has."""
    names = "state", "stage", "done", "total", "error", "code", "result"
    saved = update(Job).filter_by(id=job.id).values({name: getattr(job, name) for name in names})
    store.make_room()
    with store.writing(background=True) as db:
        return db.scalar(saved.returning(Job.stop))


class Jobs:
    """One of each kind runs at a time. During a capture, each works for a fifth of the time."""

    def __init__(self, store: Store, capturing: Callable[[], bool]) -> None:
        self._store = store
        self._capturing = capturing
        self._closing = False
        self._lanes = {kind: ThreadPoolExecutor(1, kind) for kind in get_args(Kind)}
        self._running = Job.state == "running", Job.station == store.station
        with store.writing() as db:
            db.execute(update(Job).where(*self._running).values(state="failed", error=INTERRUPTED))

    def start(self, job: Job, work: Callable[[Track], Any]) -> Job:
        with self._store.reading() as db:
            if (db.scalar(select(func.count()).where(*self._running)) or 0) >= MAX_RUNNING:
                raise Conflict("busy", f"{MAX_RUNNING} jobs are waiting already")
        _add(self._store, job)
        self._lanes[job.kind].submit(self._run, job, work)
        return job

    def latest(self, kinds: Sequence[Kind], limit: int) -> Sequence[Job]:
        query = select(Job).where(Job.kind.in_(kinds)).order_by(Job.created_at.desc())
        with self._store.reading() as db:
            return db.scalars(query.limit(limit)).all()

    def cancel(self, job_id: str) -> None:
        with self._store.writing() as db:
            db.execute(update(Job).filter_by(id=job_id).values(stop="cancelled"))

    def close(self) -> None:
        self._closing = True
        for lane in self._lanes.values():
            lane.shutdown()

    def _run(self, job: Job, work: Callable[[Track], Any]) -> None:
        try:
            _recorded(self._store, job, work, self._giving_way)
        except Exception as error:
            # A refusal's own words may hold a subject's code, which the log must not.
            cause = error.code if isinstance(error, Refusal) else error
            bug = not isinstance(error, ValueError | OSError | DeviceError)
            log.error("the %s job %s failed: %s", job.kind, job.id, cause, exc_info=bug)
            while not self._closing:  # or its row would say `running` until the next start
                with suppress(Unavailable, DiskFull):
                    _save(self._store, job)
                    return
                time.sleep(PROBE_EVERY_S)

    def _giving_way(self, items: Sequence[Any], _: str) -> Iterator[Any]:
        resumed_s = time.monotonic()
        for item in items:
            if (worked_s := time.monotonic() - resumed_s) > SLICE_S:
                until_s = time.monotonic() + REST_PER_WORK * worked_s
                while self._capturing() and time.monotonic() < until_s:
                    time.sleep(REST_PER_WORK * SLICE_S)
                resumed_s = time.monotonic()
            if self._closing:
                raise Conflict("cancelled", INTERRUPTED)
            yield item
