"""Long work, with progress and cancel. Its state is its row, which any station can read."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from pydantic_core import to_jsonable_python
from sqlalchemy import select, update

from acquisition.storage.background import giving_way
from acquisition.storage.outages import PROBE_EVERY_S, Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Job
from devices.errors import DeviceError
from swirbox.errors import Conflict, DiskFull, Refusal
from swirbox.progress import Track, untracked
from swirbox.workers import Workers
from swirbox.workers.processes import Processes

Kind = Literal["replay", "export", "import", "rescore"]
JobState = Literal["running", "done", "failed"]  # it is `running` while it waits for its turn too

MAX_RUNNING = 20
SAVE_EVERY_S = 0.2
INTERRUPTED = "interrupted: swirbox was stopped"

T = TypeVar("T")

log = logging.getLogger(__name__)


def run(store: Store, job: Job, work: Callable[[Track], T], track: Track) -> T:
    """Here and now, as the command line does."""
    _add(store, job)
    return _recorded(store, job, work, track)


class Jobs:
    """The service's. One of each kind runs at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._closing = False
        self._ours: set[str] = set()
        self._lanes = {kind: ThreadPoolExecutor(1, kind) for kind in get_args(Kind)}
        with store.writing() as db:
            left = update(Job).filter_by(state="running", station=store.station)
            db.execute(left.values(state="failed", error=INTERRUPTED))

    def start(self, job: Job, work: Callable[[Track], Any]) -> Job:
        """`work` is stopped by an exception from its `Track`."""
        if len(self._ours) >= MAX_RUNNING:
            raise Conflict("busy", f"{MAX_RUNNING} jobs are waiting already")
        _add(self._store, job)
        self._ours.add(job.id)
        self._lanes[job.kind].submit(self._run, job, work)
        return job

    def start_apart(self, job: Job, work: Callable[[Store, Track], Any]) -> Job:
        """In a process of its own, for work in Python that would keep the GIL from a capture."""

        def there(_: Track) -> Any:
            with Workers(pool=Processes(1)) as worker:
                [result] = worker.map(partial(_apart, self._store.root, work), [job.id], long=True)
                return result

        return self.start(job, there)

    def latest(self, kinds: Sequence[Kind], limit: int) -> Sequence[Job]:
        query = select(Job).where(Job.kind.in_(kinds)).order_by(Job.created_at.desc())
        with self._store.reading() as db:
            return db.scalars(query.limit(limit)).all()

    def cancel(self, job_id: str, why: str = "cancelled") -> None:
        _save(self._store, job_id, stop=why)

    def close(self) -> None:
        self._closing = True
        with suppress(Unavailable, DiskFull):  # then they fail by themselves
            for job_id in list(self._ours):
                self.cancel(job_id, INTERRUPTED)
        for lane in self._lanes.values():
            lane.shutdown()

    def _run(self, job: Job, work: Callable[[Track], Any]) -> None:
        try:
            _recorded(self._store, job, work, untracked)
        except Exception as error:
            # A refusal's own words may hold a subject's code, which the log must not.
            cause = error.code if isinstance(error, Refusal) else error
            bug = not isinstance(error, ValueError | OSError | DeviceError)
            log.error("the %s job %s failed: %s", job.kind, job.id, cause, exc_info=bug)
            while not self._closing:  # or its row would say `running` until the next start
                with suppress(Unavailable, DiskFull):
                    return _save_outcome(self._store, job)
                time.sleep(PROBE_EVERY_S)
        finally:
            self._ours.remove(job.id)


def _apart(root: Path, work: Callable[[Store, Track], T], job_id: str) -> T:
    try:
        with Store(root) as store:
            return work(store, _saving(store, job_id, untracked))
    except Refusal as error:  # its subclasses cannot be unpickled
        raise Refusal(error.code, error.message) from None


def _add(store: Store, job: Job) -> None:
    job.station = store.station
    store.make_room()
    with store.writing() as db:
        db.add(job)


def _recorded(store: Store, job: Job, work: Callable[[Track], T], track: Track) -> T:
    try:
        result = work(_saving(store, job.id, track))
        job.state, job.result = "done", to_jsonable_python(result)
    except BaseException as error:
        job.state, job.error = "failed", str(error) or INTERRUPTED
        job.code = getattr(error, "code", None)
        raise
    finally:
        _save_outcome(store, job)
    return result


def _saving(store: Store, job_id: str, track: Track) -> Track:
    def steps(items: Sequence[Any], label: str) -> Iterator[Any]:
        save, due_s = partial(_save, store, job_id, stage=label, total=len(items)), 0.0
        for done, item in enumerate(giving_way(store, track)(items, label)):
            if time.monotonic() > due_s:
                if stop := save(done=done):
                    raise Conflict("cancelled", stop)
                due_s = time.monotonic() + SAVE_EVERY_S
            yield item
        save(done=len(items))

    return steps


def _save_outcome(store: Store, job: Job) -> None:
    _save(store, job.id, state=job.state, error=job.error, code=job.code, result=job.result)


def _save(store: Store, job_id: str, **values: object) -> str | None:
    """Gives why it has been asked to stop, if it has."""
    store.make_room()
    with store.writing(background=True) as db:
        return db.scalar(update(Job).filter_by(id=job_id).values(values).returning(Job.stop))
