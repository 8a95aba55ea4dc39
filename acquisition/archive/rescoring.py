"""A model's scores for many stored captures, worked out away from the service's own process."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import select

from acquisition.capturefile import CaptureFile
from acquisition.collection.captures import Filter
from acquisition.scoring.decision import PendingVerdict, Scorer, Verdict
from acquisition.scoring.models import RESCORE_TIMEOUT_S, keep_scores
from acquisition.storage.files import StoredFile
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from swirbox.errors import OutOfReach
from swirbox.progress import Track
from swirbox.workers import Workers


@dataclass
class Rescored:
    decisions: dict[str, Counter[str]]  # what the model would decide, and how often, by its version
    unreadable: list[str] = field(default_factory=list)


def rescore_all(
    store: Store, which: Filter, scorer: Scorer, scheduler: str | None, track: Track
) -> Rescored:
    columns = Capture.id, Capture.simulated, Capture.quality
    with store.reading() as db:
        query = which.query(*columns).where(Capture.sha256.is_not(None))
        rows = db.execute(query.order_by(Capture.number)).all()
    cases = [(store.files.path(row.id), row.simulated, not row.quality) for row in rows]
    outcome = Rescored({scorer.detector.version: Counter()})
    with Workers.open(scheduler, background=True) as workers:
        verdicts = workers.map(partial(_verdict, scorer), cases)
        for row in track(rows, "Rescoring"):
            verdict = next(verdicts)
            with store.reading() as db:
                capture = db.scalar(select(Capture).filter_by(id=row.id))
            if not capture or not capture.sha256:  # erased or expired meanwhile
                continue
            if verdict:
                keep_scores(store, capture, [verdict])
                outcome.decisions[scorer.detector.version][verdict.decision] += 1
            else:
                outcome.unreadable.append(row.id)
    return outcome


def _verdict(scorer: Scorer, case: tuple[StoredFile, bool, bool]) -> Verdict | None:
    path, simulated, good_capture = case
    try:
        sample = CaptureFile(path).sample()
    except OutOfReach:
        raise
    except (OSError, ValueError):
        return None
    return PendingVerdict(scorer, sample, simulated).verdict(good_capture, RESCORE_TIMEOUT_S)
