"""Long work in the background, with progress and cancel: replays, exports, imports, rescoring."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from sqlalchemy import update

from acquisition.storage.outages import PROBE_EVERY_S, Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Export, Replay
from devices.errors import DeviceError
from swirbox.errors import Conflict, NotFound
from swirbox.progress import Track

Kind = Literal["replay", "export", "import", "rescore"]
JobState = Literal["running", "done", "failed"]

MAX_RUNNING = 20
REMEMBERED = 100
SAVE_EVERY_S = 0.5
INTERRUPTED = "interrupted: swirbox was stopped"

log = logging.getLogger(__name__)


@dataclass
class Job:
    kind: Kind
    total: int = 0
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    state: JobState = "running"  # also while it waits for its turn
    done: int = 0
    error: str | None = None
    code: str | None = None
    result: Any = None
    stop: str | None = None  # why it has been asked to


class Jobs:
    """One of each kind runs at a time. Between their steps, all give way to a live capture."""

    def __init__(self, store: Store, capturing: Callable[[], bool]) -> None:
        self._capturing = capturing
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._lanes = {kind: ThreadPoolExecutor(1, kind) for kind in get_args(Kind)}
        self._store = store
        self._fail_rows(INTERRUPTED)

    def require_room(self) -> None:
        if sum(job.state == "running" for job in self.listing()) >= MAX_RUNNING:
            raise Conflict("busy", f"{MAX_RUNNING} jobs are waiting already")

    def start(self, job: Job, work: Callable[[Track], Any]) -> Job:
        """`work` is stopped by an exception from its `Track`."""
        with self._lock:
            ended = [other.id for other in self._jobs.values() if other.state != "running"]
            for job_id in ended[:-REMEMBERED]:
                del self._jobs[job_id]
            self._jobs[job.id] = job
        self._lanes[job.kind].submit(self._run, job, work)
        return job

    def listing(self) -> list[Job]:
        """Newest first."""
        with self._lock:
            return list(reversed(self._jobs.values()))

    def get(self, job_id: str) -> Job:
        if job := self._jobs.get(job_id):
            return job
        raise NotFound("job", job_id)

    def close(self) -> None:
        for job in self.listing():
            job.stop = INTERRUPTED
        for lane in self._lanes.values():
            lane.shutdown()

    def _run(self, job: Job, work: Callable[[Track], Any]) -> None:
        def track(items: Sequence[Any], _: str) -> Iterator[Any]:
            job.done, job.total = 0, len(items)
            for item in items:
                while self._capturing() and not job.stop:
                    time.sleep(0.02)
                if job.stop:
                    raise Conflict("cancelled", job.stop)
                yield item
                job.done += 1

        try:
            job.result = work(track)
        except Exception as error:
            if not isinstance(error, ValueError | OSError | DeviceError):
                log.exception("a job failed: %s", job.kind)
            job.error, job.code = str(error), getattr(error, "code", None)
        job.state = "done" if job.error is None else "failed"
        while job.code == "database_unavailable" and not job.stop:  # its row still says `running`
            with suppress(Unavailable):
                return self._fail_rows(job.error, id=job.id)
            time.sleep(PROBE_EVERY_S)

    def _fail_rows(self, error: str | None, **which: str) -> None:
        with self._store.writing() as db:
            for table in Replay, Export:
                left = update(table).filter_by(state="running", station=self._store.station)
                db.execute(left.filter_by(**which).values(state="failed", error=error))


@contextmanager
def recorded(store: Store, row: Replay | Export, track: Track) -> Iterator[Track]:
    """Keep the work's progress and outcome in its row, which outlives the process."""

    def save(**values: object) -> None:
        with store.writing() as db:
            db.execute(update(type(row)).filter_by(id=row.id).values(done=row.done, **values))

    def saving(items: Sequence[Any], label: str) -> Iterator[Any]:
        saved_s = time.monotonic()
        for item in track(items, label):
            yield item
            row.done += 1
            if time.monotonic() > saved_s + SAVE_EVERY_S:
                save()
                saved_s = time.monotonic()

    try:
        yield saving
    except BaseException as error:
        save(state="failed", error=str(error) or INTERRUPTED)
        raise
    save(state="done", error=row.error)
