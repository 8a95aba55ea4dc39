"""What the stored scores say of a candidate: beside the deciding model, or for a new threshold."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import numpy as np
from sqlalchemy import Subquery, and_, case, func, insert, select
from sqlalchemy.orm import Session, aliased

from acquisition.collection.captures import Filter
from acquisition.outcomes import Decision
from acquisition.scoring.decision import decision_of
from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, InstalledModel, Pai, Score, Subject
from pad.metrics.rates import caveats, measure
from pad.metrics.scores import Scores
from pad.modelfile import ModelFile, mark
from pad.thresholds import Aim, left_out_as_known, with_threshold
from swirbox.errors import Refusal

MAX_DISAGREEMENTS = 200
BATCH = 500  # scores in one transaction, so that no capture waits for it
PERSON = func.coalesce(Pai.donor_id, Capture.subject_id)  # an attack shows its donor's print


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
class NotCompared:
    fitted_on: int = 0
    consent_expired: int = 0
    failed_quality: int = 0
    simulated: int = 0  # labelled ones, where there are real ones too
    unscored: int = 0  # stored, and waiting to be rescored
    not_kept: int = 0  # without a score, and without the frames to give one


@dataclass(frozen=True)
class NotRated:
    """Compared, but in no error rate."""

    unlabelled: int
    same_people: int  # a model was fitted on other captures of theirs
    set_threshold: int


@dataclass(frozen=True)
class Comparison:
    models: list[ModelResult]  # the candidate, and then the deciding model if there is another
    captures: int
    left_out: NotCompared
    rated: int  # of the captures: the error rates rest on these
    not_rated: NotRated
    disagreement_count: int
    disagreements: list[Disagreement]  # the newest
    warnings: list[str]


def rivals(models: Models, version: str) -> list[ModelFile]:
    """The candidate, and the deciding model if that is another."""
    deciding = [row.version for row in models.listing() if row.role == "deciding"]
    return [models.file(one) for one in dict.fromkeys([version, *deciding])]


def compare(
    store: Store, files: Sequence[ModelFile], which: Filter, only: Container[str] | None = None
) -> Comparison:
    """On the same captures, by today's labels. With `only`, on those labelled captures alone."""
    chosen = _chosen(files, which if only is None else which.model_copy(update={"label": "any"}))
    with store.reading() as db:
        rows, left_out = _labelled(db, files, chosen, only)
        new = _of_new_people(db, files, chosen, rows)
        differing = [row for row in rows if row.differ]
        count, others = len(differing), 0
        # A kiosk leaves millions without a label, so the database counts those.
        unlabelled, kinds = chosen.c.label.is_(None), (chosen.c.lack, chosen.c.differ)
        for lack, differ, n in db.execute(
            select(*kinds, func.count()).where(unlabelled).group_by(*kinds)
        ):
            if lack:
                left_out[lack] += n
            else:
                others += n
                count += n * differ
        if count > len(differing):
            newest = select(chosen).where(unlabelled, chosen.c.lack.is_(None), chosen.c.differ)
            differing += db.execute(
                newest.order_by(chosen.c.number.desc()).limit(MAX_DISAGREEMENTS)
            )
    rated = [row for row in new if not any(mark(row.id) in file.held_out for file in files)]
    differing.sort(key=lambda row: -row.number)
    origins = [origin for file in files for origin in file.card.origins]
    return Comparison(
        models=[_result(file, _scores(rated, index)) for index, file in enumerate(files)],
        captures=len(rows) + others,
        left_out=NotCompared(**left_out),
        rated=len(rated),
        not_rated=NotRated(others, len(rows) - len(new), len(new) - len(rated)),
        disagreement_count=count,
        disagreements=[_disagreement(row, files) for row in differing[:MAX_DISAGREEMENTS]],
        warnings=[*caveats([*origins, *map(_origin, rated)]), *_silences(rated, files)],
    )


def set_threshold(
    store: Store,
    models: Models,
    file: ModelFile,
    aim: Aim,
    which: Filter,
    only: Container[str] | None = None,
) -> InstalledModel:
    """Install the model anew, idle, with a threshold from people whom it was not fitted on."""
    chosen = _chosen([file], which)
    with store.reading() as db:
        rows, left_out = _labelled(db, [file], chosen, only)
        new = _of_new_people(db, [file], chosen, rows)
    if not new:
        hint = "Rescore the stored captures" if left_out["unscored"] else "Collect some"
        message = f"model {file.version} has no scores of labelled captures of new people"
        raise Refusal("too_few", f"{message}. {hint} first")
    cautions = left_out_as_known(left_out["fitted_on"] + len(rows) - len(new))
    if unscored := left_out["unscored"]:
        cautions.append(f"Left out {unscored} capture(s) that it had not scored.")
    examples = frozenset(mark(row.id) for row in new)
    revised = with_threshold(file, _scores(new, 0), aim, examples, {*map(_origin, new)}, cautions)
    installed = models.install(revised.to_bytes())
    _copy_scores(store, file.version, revised)
    return installed


def _chosen(files: Sequence[ModelFile], which: Filter) -> Subquery:
    """Each capture with its scores, whether the models `differ`, and the `lack` that bars it."""
    scores = [aliased(Score) for _ in files]
    accepted = [s.score >= file.card.threshold for s, file in zip(scores, files, strict=True)]
    expired = select(Subject.id).where(Subject.consent_expires_on < date.today())
    lack = case(
        (Capture.subject_id.in_(expired) | Pai.donor_id.in_(expired), "consent_expired"),
        (Capture.quality != [], "failed_quality"),
        (and_(*(score.version.is_not(None) for score in scores)), None),
        (Capture.sha256.is_not(None), "unscored"),
        else_="not_kept",
    )
    query = which.query(
        *(Capture.number, Capture.id, Capture.created_at, Capture.label, Capture.species),
        *(Capture.origin, Capture.simulated, PERSON.label("person"), lack.label("lack")),
        accepted[0].is_distinct_from(accepted[-1]).label("differ"),
        *(score.score.label(f"score{index}") for index, score in enumerate(scores)),
        *(score.detail.label(f"detail{index}") for index, score in enumerate(scores)),
    ).outerjoin(Pai, Pai.id == Capture.pai_id)
    for score, file in zip(scores, files, strict=True):
        own = (score.capture_id == Capture.id) & (score.version == file.version)
        query = query.outerjoin(score, own)
    # A replay is a capture over again, perhaps one that a model was fitted on.
    return query.where(~Capture.excluded, Capture.origin != "replay").subquery()


def _labelled(
    db: Session, files: Sequence[ModelFile], chosen: Subquery, only: Container[str] | None
) -> tuple[list[Any], Counter[str]]:
    """The labelled captures that all have tried and none was fitted on, and a count of the rest."""
    rows, left_out = [], Counter[str]()
    for row in db.execute(select(chosen).where(chosen.c.label.is_not(None))):
        if only is not None and row.id not in only:
            continue
        if why := "fitted_on" if any(file.knows(row.id) for file in files) else row.lack:
            left_out[why] += 1
        else:
            rows.append(row)
    if real := [row for row in rows if not row.simulated]:
        left_out["simulated"], rows = len(rows) - len(real), real
    return rows, left_out


def _of_new_people(
    db: Session, files: Sequence[ModelFile], chosen: Subquery, rows: Sequence[Any]
) -> list[Any]:
    """A model does better on the people whom it was fitted on, whichever of their captures."""
    people = select(chosen.c.person).where(chosen.c.label.is_not(None))
    instruments = select(Pai.id).where(Pai.donor_id.in_(people)).correlate(None)
    theirs = select(Capture.id, PERSON).outerjoin(Pai, Pai.id == Capture.pai_id)
    theirs = theirs.where(Capture.subject_id.in_(people) | Capture.pai_id.in_(instruments))
    known = {who for id_, who in db.execute(theirs) if any(file.knows(id_) for file in files)}
    return [row for row in rows if row.person not in known]


def _silences(rows: Sequence[Any], files: Sequence[ModelFile]) -> Iterator[str]:
    """Each model's commonest reason for giving no answer."""
    for index, file in enumerate(files):
        reasons = Counter(filter(None, (getattr(row, f"detail{index}") for row in rows)))
        for why, count in reasons.most_common(1):
            yield f"{file.card.kind} {file.version} has no answer for {count} capture(s): {why}."


def _disagreement(row: Any, files: Sequence[ModelFile]) -> Disagreement:
    scores = [_score(row, index) for index in range(len(files))]
    decisions = [decision_of(s, file.card.threshold) for s, file in zip(scores, files, strict=True)]
    return Disagreement(row.id, row.created_at, row.label, row.species, decisions, scores)


def _score(row: Any, index: int) -> float | None:
    return getattr(row, f"score{index}")


def _origin(row: Any) -> str:
    return "simulated" if row.simulated else row.origin


def _scores(rows: Sequence[Any], index: int) -> Scores:
    return Scores(
        [row.person for row in rows],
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
