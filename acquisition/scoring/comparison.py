"""What the stored scores say of a candidate: beside the deciding model, or for a new threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import func, insert, select
from sqlalchemy.orm import aliased

from acquisition.collection.captures import Filter
from acquisition.outcomes import Decision
from acquisition.scoring.decision import decision_of
from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, InstalledModel, Pai, Score
from pad.metrics.rates import caveats, measure
from pad.metrics.scores import Scores
from pad.modelfile import ModelFile, mark
from pad.thresholds import Aim, with_threshold
from swirbox.errors import Refusal

MAX_DISAGREEMENTS = 200
BATCH = 500  # scores in one transaction, so that no capture waits for it


@dataclass(frozen=True)
class ErrorRate:
    errors: int
    answered: int
    unanswered: int  # these are `undecided`, and in no rate
    rate: float | None
    interval: list[float] | None  # 95%, from resampling people


@dataclass(frozen=True)
class SpeciesRate(ErrorRate):
    three_tries: float | None  # the chance that one of three independent tries is accepted
    three_tries_interval: list[float] | None


@dataclass(frozen=True)
class ModelResult:
    id: str
    kind: str
    threshold: float
    bpcer: ErrorRate
    apcer: dict[str, SpeciesRate]
    worst_species: str | None


@dataclass(frozen=True)
class Disagreement:
    id: str  # the capture's
    created_at: datetime
    label: str | None
    species: str | None
    decisions: list[Decision]  # in the order of the models
    scores: list[float | None]


@dataclass(frozen=True)
class Omitted:
    fitted_on: int
    failed_quality: int
    unscored: int  # stored, and waiting to be rescored
    not_kept: int  # without a score, and without the frames to give one


@dataclass(frozen=True)
class Comparison:
    models: list[ModelResult]  # the candidate, and then the deciding model if there is another
    captures: int
    labelled: int  # the rates rest on these
    left_out: Omitted
    disagreement_count: int
    disagreements: list[Disagreement]  # the newest
    warnings: list[str]


def rivals(models: Models, version: str) -> list[ModelFile]:
    """The candidate, and the deciding model if that is another."""
    deciding = [row.version for row in models.listing() if row.role == "deciding"]
    return [models.file(one) for one in dict.fromkeys([version, *deciding])]


def compare(store: Store, files: Sequence[ModelFile], which: Filter) -> Comparison:
    """On the same captures, by today's labels."""
    rows, left_out, warnings = _scored(store, files, which)
    disagreements = []
    for row in rows:
        scores = [_score(row, index) for index in range(len(files))]
        decisions = [decision_of(s, f.card.threshold) for s, f in zip(scores, files, strict=True)]
        if len(set(decisions)) > 1:
            found = row.id, row.created_at, row.label, row.species, decisions, scores
            disagreements.append(Disagreement(*found))
    labelled = [row for row in rows if row.label]
    for file in files:
        if count := sum(mark(row.id) in file.held_out for row in labelled):
            warnings.append(
                f"{count} of the captures set the threshold of {file.card.kind} {file.version}, "
                "so its rates are a little hopeful."
            )
    origins = [origin for file in files for origin in file.card.origins]
    return Comparison(
        models=[_result(file, _scores(labelled, index)) for index, file in enumerate(files)],
        captures=len(rows),
        labelled=len(labelled),
        left_out=left_out,
        disagreement_count=len(disagreements),
        disagreements=disagreements[:MAX_DISAGREEMENTS],
        warnings=[*caveats([*origins, *map(_origin, rows)]), *warnings],
    )


def set_threshold(
    store: Store, models: Models, file: ModelFile, aim: Aim, which: Filter
) -> InstalledModel:
    """Install the model anew, idle, with a threshold from captures that it was not fitted on."""
    rows, left_out, warnings = _scored(store, [file], which)
    if not (rows := [row for row in rows if row.label]):
        hint = "Rescore the stored captures" if left_out.unscored else "Collect some"
        message = f"model {file.version} has no scores of labelled captures that are new to it"
        raise Refusal("too_few", f"{message}. {hint} first")
    examples = frozenset(mark(row.id) for row in rows)
    revised = with_threshold(file, _scores(rows, 0), aim, examples, {*map(_origin, rows)}, warnings)
    installed = models.install(revised.to_bytes())
    _copy_scores(store, file.version, revised)
    return installed


def _scored(
    store: Store, files: Sequence[ModelFile], which: Filter
) -> tuple[list[Any], Omitted, list[str]]:
    """The captures that all have tried and none was fitted on, newest first."""
    person = func.coalesce(Pai.donor_id, Capture.subject_id)  # an attack shows its donor's print
    columns = Capture.id, Capture.created_at, Capture.label, Capture.species, Capture.quality
    columns += Capture.origin, Capture.simulated, Capture.sha256, person.label("person")  # type: ignore[assignment]
    query = which.query(*columns).outerjoin(Pai, Pai.id == Capture.pai_id)
    for index, file in enumerate(files):
        score = aliased(Score)
        query = query.outerjoin(
            score, (score.capture_id == Capture.id) & (score.version == file.version)
        ).add_columns(score.version.label(f"tried{index}"), score.score.label(f"score{index}"))
    rows, fitted, failed, unscored, not_kept = [], 0, 0, 0, 0
    with store.reading() as db:
        for row in db.execute(query.where(~Capture.excluded).order_by(Capture.number.desc())):
            if any(file.knows(row.id) for file in files):
                fitted += 1
            elif row.quality:
                failed += 1
            elif all(getattr(row, f"tried{index}") for index in range(len(files))):
                rows.append(row)
            elif row.sha256:
                unscored += 1
            else:
                not_kept += 1
        everyone = select(Capture.id, person).outerjoin(Pai, Pai.id == Capture.pai_id)
        known = {
            who
            for capture_id, who in db.execute(everyone.where(person.is_not(None)))
            if any(file.knows(capture_id) for file in files)
        }
    warnings = []
    if count := sum(row.person in known for row in rows):
        warnings.append(
            f"{count} of the captures are of people whose other captures a model was fitted on, "
            "so its rates are too hopeful. Collect from new people."
        )
    return rows, Omitted(fitted, failed, unscored, not_kept), warnings


def _score(row: Any, index: int) -> float | None:
    return getattr(row, f"score{index}")


def _origin(row: Any) -> str:
    return "simulated" if row.simulated else row.origin


def _scores(rows: Sequence[Any], index: int) -> Scores:
    return Scores(
        [row.person or row.id for row in rows],
        [row.id for row in rows],
        [row.species or "" for row in rows],
        np.array([_score(row, index) for row in rows], np.float64),  # None becomes nan
    )


def _result(file: ModelFile, scores: Scores) -> ModelResult:
    def counts(of: dict[str, int]) -> tuple[int, int, int]:
        return of["errors"], of["total"] - of["no_response"], of["no_response"]

    def three_tries(rate: float) -> float:
        return 1 - math.pow(1 - rate, 3)

    found = measure(scores, file.card.threshold)
    apcer = {}
    for name, rate in found["apcer_by_species"].items():
        interval = found["intervals"]["apcer_by_species"][name]
        tries = rate and three_tries(rate), interval and list(map(three_tries, interval))
        apcer[name] = SpeciesRate(
            *counts(found["counts"]["by_species"][name]), rate, interval, *tries
        )
    bpcer = ErrorRate(
        *counts(found["counts"]["bona_fide"]), found["bpcer"], found["intervals"]["bpcer"]
    )
    card = file.card
    return ModelResult(
        file.version, card.kind, card.threshold, bpcer, apcer, found["worst_species"]
    )


def _copy_scores(store: Store, version: str, revised: ModelFile) -> None:
    """A threshold changes no score, so the new version need not work them out again."""
    own = {"version": revised.version, "threshold": revised.card.threshold, "deciding": False}
    done, after = aliased(Score), ""
    copied = select(done).where(
        done.capture_id == Score.capture_id, done.version == revised.version
    )
    query = select(Score.capture_id, Score.model, Score.score, Score.detail)
    query = query.where(Score.version == version, ~copied.exists()).order_by(Score.capture_id)
    while True:
        with store.writing() as db:
            rows = db.execute(query.where(Score.capture_id > after).limit(BATCH)).mappings().all()
            if not rows:
                return
            db.execute(insert(Score), [{**row, **own} for row in rows])
        after = rows[-1]["capture_id"]
