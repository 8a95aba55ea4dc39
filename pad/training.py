"""From labelled examples to a detector, whose threshold comes from scores it was not fitted on."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from pad.data.audit import audit
from pad.data.splits import census, hold_out, split
from pad.detector import Detector, Ensemble
from pad.metrics.scores import Scores
from pad.model import Training, model_class
from pad.modelfile import Card, ModelFile, Weights, marks
from pad.sample import CORRECTIONS, Example, NoAnswer
from pad.scoring import Outcome, labelled, score_examples
from pad.settings import checked_settings
from pad.survey import Survey
from pad.thresholds import Aim, flaw, left_out_as_known, validate, with_threshold
from swirbox.progress import Track, untracked
from swirbox.workers import HERE, Workers
from swirbox.workers.source import source_digest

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
        Aim(self.bpcer)

    def key(self, *parts: Sequence[Example]) -> str:
        """Names this training on these examples, so that nothing else resumes from its files."""
        settings = checked_settings(self.kind, self.settings).model_dump(mode="json")
        labels = [[(e.id, e.subject, e.species, e.stamp) for e in part] for part in parts]
        inputs = [*map(source_digest, ["pad", model_class(self.kind).__module__]), *self._files()]
        text = json.dumps([settings, self.seed, self.bpcer, labels, inputs])
        return f"{self.kind}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"

    def _files(self) -> list[str]:
        try:
            files = model_class(self.kind).files(checked_settings(self.kind, self.settings))
            return [_digest(path, path.stat().st_ctime_ns) for path in files]
        except (OSError, ValueError):  # `fit` will say what is wrong
            return []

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
    notes: Sequence[str] = (),
    workdir: Path | None = None,
    track: Track = untracked,
    workers: Workers = HERE,
    keep_useless: bool = False,
) -> Detector:
    """Fit on four fifths of the subjects, and set the threshold on the rest.

    With `folds`, as a quick model has by default on small data, the threshold comes from
    out-of-fold scores and the model is fitted on everything. An interrupted training resumes
    from what it left in `workdir`. `notes` are for the card. A model that is no better than chance
    is refused. With `keep_useless` it is returned to be looked into, but it cannot decide.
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

    survey = Survey.of(usable, workers)
    with tempfile.TemporaryDirectory(prefix="swirbox-") as scratch:
        fit_on = partial(
            fit, recipe, workdir=workdir or Path(scratch), track=track, workers=workers,
            survey=survey, kept={} if folds > 1 else None,
        )  # fmt: skip
        if folds > 1:
            parts = [part for part in split(usable, [1 / folds] * folds, seed) if part]
            validation, outcomes = [example for part in parts for example in part], []
            for part in parts:
                rest = [example for other in parts if other is not part for example in other]
                outcomes += score_examples(fit_on(rest, None), part, track, workers)
            detector = fit_on(validation, None)
        else:
            parts = fitting, validation = hold_out(usable, seed)
            detector = fit_on(fitting, validation)
            outcomes = score_examples(detector, validation, track, workers)
    method = "out-of-fold" if folds > 1 else "held-out"
    scores = held_out_scores(validation, outcomes)
    detector = finish(recipe, detector, scores, method, [*notes, *checked.warnings])
    if (why := flaw(detector.card.validation)) and not keep_useless:
        raise ValueError(
            f"this {kind} is refused, as {why}. Check the labels and the model's input, which "
            "is from 0 to 1, or give it more data or longer training"
        )
    return detector


def fit(
    recipe: Recipe,
    examples: Sequence[Example],
    validation: Sequence[Example] | None,
    workdir: Path,
    track: Track = untracked,
    workers: Workers = HERE,
    survey: Survey | None = None,
    kept: dict[Any, Any] | None = None,
) -> Detector:
    """A detector that scores, but has no threshold until `finish` gives it one.

    The fits of a cross-validation share one `survey`, and `kept` for `Training.map`.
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
    survey = survey or Survey.of([*examples, *others], workers)
    training = Training(
        survey.view(examples), survey.view(others), folder, recipe.seed, track, [*survey.notes],
        workers, kept, survey.frames, survey.channels, survey.correction,
    )  # fmt: skip
    try:
        weights = model_class(recipe.kind).fit(settings, training)
    except NoAnswer as error:
        raise ValueError(f"{recipe.kind} cannot be trained on this data: {error}") from error
    detector = detector_of(recipe, training, weights)
    survey.require_alike(needs := detector.model.needs)
    taken = {
        "correction": survey.correction,
        "channels": {name: survey.channels[name] for name in needs if name in survey.channels},
        "boxes": [] if survey.correction == "reflectance" else survey.boxes,
    }
    detector = detector.revised(**taken)
    detector.save(fitted)
    shutil.rmtree(folder)
    return detector


def detector_of(recipe: Recipe, training: Training, weights: Weights) -> Detector:
    everything = [*training.examples, *training.validation]
    card = Card(
        kind=recipe.kind,
        settings=checked_settings(recipe.kind, recipe.settings).model_dump(mode="json"),
        origins=sorted({example.origin for example in everything}),
        threshold=0,
        data={
            "source": recipe.source,
            "seed": recipe.seed,
            "fitted_on": census(training.examples),
            "species": sorted({example.species for example in everything if example.species}),
        },
        notes=training.notes,
    )
    seen = marks(training.examples) | training.seen
    return Detector(card, weights, seen, marks(training.validation) - seen)


def finish(
    recipe: Recipe, detector: Detector, scores: Scores, method: str, notes: Sequence[str] = ()
) -> Detector:
    """Set the threshold from `scores`, and record how they fare at it."""
    one_class = detector.model.one_class
    aim = Aim(recipe.bpcer or (ONE_CLASS_BPCER if one_class else None))
    if isinstance(detector.model, Ensemble):
        scores = replace(scores, values=detector.model.held_out_scores())
    validation = validate(scores, aim, method, one_class)

    parts = [part.card for part in detector.parts]
    origins = {origin for card in [detector.card, *parts] for origin in card.origins}
    notes = [*detector.card.notes, *notes, *(f"{c.kind}: {n}" for c in parts for n in c.notes)]
    changes = {
        "threshold": validation["threshold"],
        "origins": sorted(origins),
        **_as_its_parts(parts),
        "validation": validation,
        "notes": list(dict.fromkeys(notes)),
    }
    return detector.revised(**changes)


def set_threshold(
    detector: Detector,
    examples: Sequence[Example],
    aim: Aim,
    track: Track = untracked,
    workers: Workers = HERE,
    whole: Sequence[Example] = (),
) -> ModelFile:
    """A new version of the model, with a threshold from the subjects who are new to it.

    `whole` is the store that the examples were chosen from, where its training data may lie.
    """
    checked = audit(examples, track, workers)
    known = {e.person or e.subject for e in detector.fitted_on([*checked.examples, *whole])}
    usable = checked.usable(checked.examples)
    if not (new := [e for e in usable if (e.person or e.subject) not in known]):
        raise ValueError("the model was fitted on all of these subjects: give it new ones")
    scores = held_out_scores(new, score_examples(detector, new, track, workers))
    cautions = left_out_as_known(len(usable) - len(new)) + checked.warnings
    return with_threshold(detector, scores, aim, marks(new), {e.origin for e in new}, cautions)


def held_out_scores(examples: Sequence[Example], outcomes: Sequence[Outcome]) -> Scores:
    if all(outcome.reason for outcome in outcomes):
        raise ValueError(f"the model scores no held-out example: {outcomes[0].reason}")
    return labelled(examples, outcomes)


@cache
def _digest(path: Path, changed_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _as_its_parts(parts: Sequence[Card]) -> dict[str, Any]:
    """For whoever reads a fusion's card. Each member checks a capture against its own."""
    if not parts:
        return {}
    return {
        "correction": max((card.correction for card in parts), key=list(CORRECTIONS).index),
        "channels": {name: channel for card in parts for name, channel in card.channels.items()},
        "boxes": sorted({box for card in parts for box in card.boxes}),
    }


def _require_classes(recipe: Recipe, examples: Sequence[Example], where: str) -> None:
    has = census(examples)
    if not has["bona_fide"] or not (has["attacks"] or model_class(recipe.kind).one_class):
        lacking = "attacks" if has["bona_fide"] else "bona fide examples"
        raise ValueError(
            f"{recipe.kind} cannot be trained: {where} has no {lacking}. It needs some from at "
            "least two subjects, as no subject may be used both to fit and to set the threshold"
        )
