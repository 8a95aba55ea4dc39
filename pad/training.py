"""From labelled examples to a detector, whose threshold comes from scores it was not fitted on."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pad.data.audit import audit
from pad.data.splits import census, hold_out, split
from pad.detector import Detector
from pad.metrics.curve import Curve, threshold_at_bpcer
from pad.metrics.rates import measure
from pad.metrics.scores import Scores
from pad.model import Training, model_class
from pad.modelfile import Card, marks
from pad.sample import Example, NoAnswer, Sample
from pad.scoring import Outcome, labelled, score_examples
from pad.settings import checked_settings
from swirbox.progress import Track, untracked
from swirbox.workers import HERE, Workers

ONE_CLASS_BPCER = 0.01
FOLDS = 5
SMALL_DATA = 1000  # with fewer examples, a fifth of them is too few to set a threshold on


@dataclass(frozen=True)
class Recipe:
    """Everything but the data that decides what training yields."""

    kind: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    bpcer: float | None = None  # for the threshold to aim at; else the equal error point
    source: str | None = None  # the data's name, for the card

    def __post_init__(self) -> None:
        if self.bpcer is not None and not 0 < self.bpcer < 1:
            raise ValueError(f"the target BPCER is {self.bpcer}; give a fraction such as 0.01")

    def key(self, *parts: Sequence[Example]) -> str:
        """Names this training on these examples, so that nothing else resumes from its files."""
        settings = checked_settings(self.kind, self.settings).model_dump(mode="json")
        labels = [[(e.id, e.subject, e.species, e.stamp) for e in part] for part in parts]
        text = json.dumps([settings, self.seed, self.bpcer, labels])
        return f"{self.kind}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"

    def relevant(self, examples: Sequence[Example]) -> list[Example]:
        one_class = model_class(self.kind).one_class
        return [example for example in examples if example.bona_fide or not one_class]


def train(
    kind: str,
    examples: Sequence[Example],
    settings: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    bpcer: float | None = None,
    folds: int | None = None,
    source: str | None = None,
    workdir: Path | None = None,
    track: Track = untracked,
    workers: Workers = HERE,
) -> Detector:
    """Fit on four fifths of the subjects, and set the threshold on the rest.

    With `folds`, as a quick model has by default on small data, the threshold comes from
    out-of-fold scores and the model is fitted on everything. An interrupted training resumes
    from what it left in `workdir`.
    """
    recipe = Recipe(kind, settings or {}, seed, bpcer, source)
    checked_settings(kind, recipe.settings)
    quick = model_class(kind).quick
    checked = audit(examples, track, workers)
    usable = checked.usable(checked.examples)
    relevant = recipe.relevant(usable)
    _require_classes(recipe, relevant, "the data")
    if folds is None:
        folds = FOLDS if quick and len(relevant) < SMALL_DATA else 1
    if folds > 1 and not quick:
        raise ValueError(f"{kind} needs validation data of its own, so it cannot use folds")

    with tempfile.TemporaryDirectory(prefix="swirbox-") as scratch:
        workdir = workdir or Path(scratch)
        if folds > 1:
            detector, scores = _cross_validate(recipe, usable, folds, workdir, track, workers)
        else:
            fitting, validation = hold_out(usable, seed)
            detector = fit(recipe, fitting, validation, workdir, track, workers)
            outcomes = score_examples(detector, validation, track, workers)
            scores = held_out_scores(validation, outcomes)
    method = "out-of-fold" if folds > 1 else "held-out"
    return finish(recipe, detector, scores, method, checked.warnings)


def fit(
    recipe: Recipe,
    examples: Sequence[Example],
    validation: Sequence[Example] | None,
    workdir: Path,
    track: Track = untracked,
    workers: Workers = HERE,
    kept: dict[bool, dict[Any, Any]] | None = None,
) -> Detector:
    """A detector that scores, but has no threshold until `finish` gives it one.

    `kept` is passed from fit to fit: each `Training.kept`, with the flat field and without.
    """
    examples, others = recipe.relevant(examples), recipe.relevant(validation or [])
    _require_classes(recipe, examples, "the training subjects' part of the data")
    if validation is not None:
        _require_classes(recipe, others, "the held-out subjects' part of the data")
    settings = checked_settings(recipe.kind, recipe.settings)
    folder = workdir / recipe.key(examples, others)
    fitted = workdir / f"{folder.name}.fitted"
    if fitted.exists():
        return Detector.load(fitted)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        flat_field = all(workers.map(_is_flat_fielded, [*examples, *others]))
        if not flat_field:  # or a model could learn which captures were calibrated
            examples, others = _plain(examples), _plain(others)
        shared = None if kept is None else kept.setdefault(flat_field, {})
        training = Training(examples, others, folder, recipe.seed, track, [], workers, shared)
        weights = model_class(recipe.kind).fit(settings, training)
    except NoAnswer as error:
        raise ValueError(f"{recipe.kind} cannot be trained on this data: {error}") from error
    detector = Detector(describe(recipe, training, flat_field), weights, marks(examples))
    detector.save(fitted)
    shutil.rmtree(folder)
    return detector


def describe(recipe: Recipe, training: Training, flat_field: bool = False) -> Card:
    everything = [*training.examples, *training.validation]
    return Card(
        kind=recipe.kind,
        settings=checked_settings(recipe.kind, recipe.settings).model_dump(mode="json"),
        origins=sorted({example.origin for example in everything}),
        threshold=0,
        flat_field=flat_field,
        data={
            "source": recipe.source,
            "seed": recipe.seed,
            "fitted_on": census(training.examples),
            "species": sorted({example.species for example in everything if example.species}),
        },
        notes=training.notes,
    )


def finish(
    recipe: Recipe, detector: Detector, scores: Scores, method: str, notes: Sequence[str] = ()
) -> Detector:
    """Set the threshold from `scores`, and record how they fare at it."""
    bona_fide, attacks = scores.by_class()
    bpcer = recipe.bpcer or (ONE_CLASS_BPCER if detector.model.one_class else None)
    if len(bona_fide) < (2 if bpcer else 1) or not (bpcer or len(attacks)):
        raise ValueError(
            f"{recipe.kind} has {len(bona_fide)} bona fide and {len(attacks)} attack {method} "
            "score(s), too few to set a threshold; add data from more subjects"
        )
    if bpcer:
        threshold = threshold_at_bpcer(bona_fide, bpcer)
    else:
        threshold = Curve.of(bona_fide, attacks).equal_error_threshold()

    parts = [part.card for part in detector.parts]
    origins = {origin for card in [detector.card, *parts] for origin in card.origins}
    notes = [*detector.card.notes, *notes, *(f"{c.kind}: {n}" for c in parts for n in c.notes)]
    aim = f"BPCER {bpcer:.2%}" if bpcer else "the equal error point"
    changes = {
        "threshold": threshold,
        "origins": sorted(origins),
        "flat_field": any(card.flat_field for card in parts or [detector.card]),
        "validation": {"method": method, "aim": aim, **measure(scores, threshold)},
        "notes": list(dict.fromkeys(notes)),
    }
    card = Card.model_validate(detector.card.model_dump() | changes)
    seen = detector.seen.union(*(part.seen for part in detector.parts))
    return Detector(card, detector.model.weights, seen)


def caveats(origins: Sequence[str]) -> list[str]:
    simulated = (
        "Simulated data: these figures show that the code works, not that a box detects attacks."
    )
    return [simulated] if "simulated" in origins else []


def held_out_scores(examples: Sequence[Example], outcomes: Sequence[Outcome]) -> Scores:
    if all(outcome.reason for outcome in outcomes):
        raise ValueError(f"the model scores no held-out example: {outcomes[0].reason}")
    return labelled(examples, outcomes)


def _is_flat_fielded(example: Example) -> bool:
    return example.load().plain is not None


def _plain(examples: Sequence[Example]) -> list[Example]:
    return [replace(example, load=partial(_load_plain, example)) for example in examples]


def _load_plain(example: Example) -> Sample:
    sample = example.load()
    return sample.plain or sample


def _cross_validate(
    recipe: Recipe,
    examples: Sequence[Example],
    folds: int,
    workdir: Path,
    track: Track,
    workers: Workers,
) -> tuple[Detector, Scores]:
    parts = [part for part in split(examples, [1 / folds] * folds, recipe.seed) if part]
    fit_on = partial(
        fit, recipe, validation=None, workdir=workdir, track=track, workers=workers, kept={}
    )
    outcomes = []
    for part in parts:
        rest = [example for other in parts if other is not part for example in other]
        outcomes += score_examples(fit_on(rest), part, track, workers)
    examples = [example for part in parts for example in part]
    return fit_on(examples), held_out_scores(examples, outcomes)


def _require_classes(recipe: Recipe, examples: Sequence[Example], where: str) -> None:
    has = census(examples)
    if not has["bona_fide"] or not (has["attacks"] or model_class(recipe.kind).one_class):
        lacking = "attacks" if has["bona_fide"] else "bona fide examples"
        raise ValueError(
            f"{recipe.kind} cannot be trained: {where} has no {lacking}. It needs some from at "
            "least two subjects, as no subject may be used both to fit and to set the threshold"
        )
