"""A model's scores for many stored captures, worked out away from the service's own process."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import exists

from acquisition.capturefile import CaptureFile
from acquisition.collection.captures import Filter
from acquisition.scoring.decision import PendingVerdict, Scorer, Verdict
from acquisition.scoring.models import keep_scores
from acquisition.storage.files import StoredFile
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, Score
from pad.modelfile import ModelFile
from pad.supervised import HUNG_S, Failure
from swirbox.errors import OutOfReach, Refusal
from swirbox.progress import Track
from swirbox.workers import Workers


@dataclass
class Rescored:
    decisions: dict[str, Counter[str]]  # what the model would decide, and how often, by its version
    unreadable: list[str] = field(default_factory=list)


def rescore_all(
    store: Store,
    which: Filter,
    file: ModelFile,
    missing: bool,
    scheduler: str | None,
    track: Track,
    only: Container[str] | None = None,
) -> Rescored:
    """With `missing`, only the captures that the model has neither tried nor been fitted on."""
    query = which.query(Capture.id, Capture.simulated, Capture.quality)
    query = query.where(Capture.sha256.is_not(None)).order_by(Capture.number)
    tried = exists().where(Score.capture_id == Capture.id, Score.version == file.version)
    with store.reading() as db:
        found = db.execute(query.where(~tried) if missing else query)
        rows = [row for row in found if not (missing and file.knows(row.id))]
    rows = [row for row in rows if only is None or row.id in only]
    cases = [(store.files.path(row.id), row.simulated, row.quality) for row in rows]
    outcome = Rescored({file.version: Counter()})
    with Workers.open(scheduler, background=True) as workers:
        verdicts = workers.map(partial(_verdict, Scorer(file)), cases)
        for row in track(rows, "Rescoring"):
            verdict = next(verdicts)
            if not store.has_file(row.id):  # erased or expired meanwhile
                continue
            if verdict:
                keep_scores(store, row.id, [verdict])
                outcome.decisions[file.version][verdict.decision] += 1
            else:
                outcome.unreadable.append(row.id)
    return outcome


def _verdict(scorer: Scorer, case: tuple[StoredFile, bool, list[str]]) -> Verdict | None:
    path, simulated, quality = case
    if isinstance(failure := scorer.start(), Failure):
        raise Refusal("bad_model", f"model {scorer.version} cannot be loaded: {failure.why}")
    try:
        pending = PendingVerdict(scorer, CaptureFile(path).sample(), simulated)
        return pending.verdict(quality, HUNG_S)
    except OutOfReach:
        raise
    except (OSError, ValueError):
        return None
