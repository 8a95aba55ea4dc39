"""A weighted sum of other models' calibrated scores."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from pad.data.splits import assign
from pad.detector import Detector, Ensemble
from pad.metrics.curve import Floats
from pad.metrics.scores import Scores
from pad.model import ModelSettings, Training, Weights, kinds, model_class
from pad.modelfile import Card, marks
from pad.sample import Example, Image, Mask, NoAnswer, Sample
from pad.settings import checked_settings, parse_settings
from pad.training import FOLDS, Recipe, finish, fit

PRESETS: dict[str, dict[str, Any]] = {
    "sift": {"members": ["sift-fv", "sift-vlad", "sift-bow"]},  # González-Soler et al., eq. 7
    "swir": {"members": ["laser-vggface", "swir-mobilenetv2"], "weights": [0.16, 0.84]},  # Kolberg
}


class FusionSettings(ModelSettings):
    preset: Literal["sift", "swir"] | None = None  # sift, unless members are named
    members: list[str] = Field([], max_length=16)  # kinds to train, or trained models' files
    weights: list[Annotated[float, Field(ge=0, allow_inf_nan=False)]] | None = None  # else fitted
    member_settings: dict[str, dict[str, Any]] = Field({})  # by kind

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        preset = given.get("preset") or (None if given.get("members") else "sift")
        return PRESETS.get(str(preset), {}) | given | {"preset": preset}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.members)) < max(len(self.members), 2) or "fusion" in self.members:
            raise ValueError("name two or more different members, none of them a fusion")
        if self.weights is not None and (
            len(self.weights) != len(self.members) or not sum(self.weights)
        ):
            raise ValueError(f"give {len(self.members)} weights, one a member, and not all zero")
        return self


class Fusion(Ensemble):
    """From 0 to 1. If a member has no answer, neither has the fusion."""

    Settings = FusionSettings

    def __init__(self, settings: FusionSettings, weights: Weights) -> None:
        super().__init__(settings, weights)
        self.parts = [_unpack(weights, index) for index in range(len(settings.members))]
        self.needs = {
            channel: max(part.model.needs.get(channel, 0) for part in self.parts)
            for part in self.parts
            for channel in part.model.needs
        }

    @classmethod
    def files(cls, settings: FusionSettings) -> list[Path]:
        installed = kinds()
        found = [Path(name) for name in settings.members if name not in installed]
        for name in filter(installed.count, settings.members):
            own = checked_settings(name, settings.member_settings.get(name, {}))
            found += model_class(name).files(own)
        return found

    @classmethod
    def fit(cls, settings: FusionSettings, training: Training) -> Weights:
        installed = kinds()

        def member(name: str) -> tuple[Recipe | None, Detector]:
            if name not in installed:
                return None, _trained_member(name, training)
            recipe = Recipe(name, settings.member_settings.get(name, {}), training.seed)
            data = training.examples, training.validation
            return recipe, fit(recipe, *data, training.workdir, training.track, training.workers)

        # Files first, so that a wrong name is found before anything is trained.
        made = {name: member(name) for name in sorted(settings.members, key=installed.count)}
        recipes, members = zip(*(made[name] for name in settings.members), strict=True)
        held_out = training.validation
        rows = training.workers.map(partial(_scores, members), held_out)
        scores = np.array([next(rows) for _ in training.track(held_out, "Calibrating")])
        finished = [
            finish(recipe, detector, Scores.of(held_out, column), "held-out")
            if recipe
            else detector
            for recipe, detector, column in zip(recipes, members, scores.T, strict=True)
        ]
        return fuse(settings, finished, scores, training)

    def score(self, sample: Sample) -> float:
        answers = [part.assess(sample) for part in self.parts]
        for part, answer in zip(self.parts, answers, strict=True):
            if answer.reason:
                raise NoAnswer(f"{part.card.kind}: {answer.reason}")
        return float(self.combine(np.array([answer.score for answer in answers])))

    def combine(self, scores: Floats) -> Floats:
        """The members' scores lie along the last axis."""
        return _combined(scores, self.weights)

    def held_out_scores(self) -> Floats:
        return self.weights["held_out"]

    def coverage(self, sample: Sample) -> Mask:
        """Where any member that has a say looks."""
        voting = compress(self.parts, self.weights["weights"])
        masks = [part.model.coverage(part.view(sample)).astype(np.uint8) for part in voting]
        size = np.max([mask.shape for mask in masks], axis=0)[::-1].tolist()
        nearest = partial(cv2.resize, dsize=size, interpolation=cv2.INTER_NEAREST_EXACT)
        return np.any([nearest(mask) for mask in masks], axis=0)

    def heatmap(self, sample: Sample) -> Image | None:
        """That of the weightiest member which has one."""
        parts = [self.parts[index] for index in np.argsort(-self.weights["weights"], kind="stable")]
        maps = (part.model.heatmap(part.view(sample)) for part in parts)
        return next((found for found in maps if found is not None), None)


def settings_with_members(pairs: Sequence[str], names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """As `parse_settings`, with the kinds that a fusion among them is made of added."""
    if "fusion" not in names:
        return parse_settings(pairs, names)
    own = parse_settings(pairs, ["fusion"], strict=False)["fusion"]
    members = list(filter(kinds().count, checked_settings("fusion", own).model_dump()["members"]))
    # A bare `weights` is the fusion's, though a network may have a setting of that name too.
    pairs = [f"fusion.{pair}" if pair.partition("=")[0].strip() in own else pair for pair in pairs]
    others = [name for name in dict.fromkeys([*names, *members]) if name != "fusion"]
    settings = parse_settings(pairs, [*others, "fusion"])
    settings["fusion"].setdefault("member_settings", {name: settings[name] for name in members})
    return settings


def fuse(
    settings: FusionSettings, members: Sequence[Detector], scores: Floats, training: Training
) -> Weights:
    """Join trained members, given their scores (examples, members) on the validation examples."""
    if any(member.parts for member in members):
        raise ValueError("a fusion cannot be a member of a fusion")
    bona_fide = np.array([example.bona_fide for example in training.validation])
    if not (packed := _combination(settings, scores, bona_fide)):
        raise ValueError("a fusion needs held-out examples of both classes that all members score")
    # For the threshold, each is scored by a combination that has not seen its subject.
    sides = assign(training.validation, [1 / FOLDS] * FOLDS, training.seed)
    folds = np.array([sides[example.subject] for example in training.validation])
    packed["held_out"] = held_out = np.empty(len(scores))
    for own in (folds == fold for fold in range(FOLDS)):
        if not (others := _combination(settings, scores[~own], bona_fide[~own])):
            raise ValueError(
                "a fusion needs held-out examples of each class from at least two subjects, to "
                "fit its weights on some and set its threshold on others; add data"
            )
        held_out[own] = _combined(scores[own], others)
    weights = packed["weights"]
    terms = [f"{weight:.2f} {m.card.kind}" for weight, m in zip(weights, members, strict=True)]
    how = "Fixed" if settings.weights else "Fitted"
    training.notes.append(f"{how} weights: {' + '.join(terms)}.")

    training.seen.update(marks(training.validation))  # the curves and weights were fitted on them
    for index, member in enumerate(members):
        training.seen.update(member.seen, member.held_out)
        packed[f"{index}.card"] = np.frombuffer(member.card_json, np.uint8)
        packed |= {f"{index}/{name}": array for name, array in member.model.weights.items()}
    return packed


def _combination(settings: FusionSettings, scores: Floats, bona_fide: Any) -> dict[str, Any]:
    """Each member's calibration and weight. Empty unless both classes have scores."""
    answered = ~np.isnan(scores).any(1)
    scores, bona_fide = scores[answered], bona_fide[answered]
    if bona_fide.all() or not bona_fide.any():
        return {}
    # Each class counts for half, so a probability does not depend on how many attacks there were.
    shares = np.where(bona_fide, 1 / bona_fide.sum(), 1 / (~bona_fide).sum()) / 2
    calibration = np.array([_calibration(column, bona_fide, shares) for column in scores.T]).T
    if settings.weights is None:
        weights = _fitted_weights(_calibrated(scores, calibration), bona_fide, shares)
    else:
        weights = np.array(settings.weights) / sum(settings.weights)
    return {"calibration": calibration, "weights": weights}


def _combined(scores: Floats, combination: Weights) -> Floats:
    return (_calibrated(scores, combination["calibration"]) * combination["weights"]).sum(-1)


def _unpack(weights: Weights, index: int) -> Detector:
    if Card.read(card := weights[f"{index}.card"].tobytes()).kind == "fusion":
        raise ValueError("a fusion cannot be a member of a fusion")
    prefix = f"{index}/"
    own = [name for name in weights if name.startswith(prefix)]
    return Detector(card, {name.removeprefix(prefix): weights[name] for name in own})


def _trained_member(name: str, training: Training) -> Detector:
    if not Path(name).is_file():
        raise ValueError(f"the member {name!r} is neither a model file nor a kind of model")
    member = Detector.load(Path(name))
    if seen := member.fitted_on(training.validation):
        raise ValueError(
            f"{name} was fitted on {len(seen)} of the examples held out to calibrate it; give new "
            "data, or name its kind, or train it on this data with --folds 1 and the same seed"
        )
    return member


def _scores(members: Sequence[Detector], example: Example) -> list[float]:
    sample = example.load()  # one for all, which share what they compute from it
    return [member.assess(sample).score for member in members]


def _calibrated(scores: Floats, calibration: Floats) -> Floats:
    centre, spread, slope, offset = calibration
    return (1 + np.tanh((slope * np.arcsinh((scores - centre) / spread) + offset) / 2)) / 2


def _calibration(scores: Floats, bona_fide: Any, shares: Floats) -> list[float]:
    """Platt's logistic curve, after an arcsinh that tames the long tails of distances."""
    from scipy.optimize import minimize

    centre = float(np.median(scores[bona_fide]))
    spread = float(scores[bona_fide].std() or scores.std() or 1)
    tamed = np.arcsinh((scores - centre) / spread)
    doubt = 1 / (min(bona_fide.sum(), (~bona_fide).sum()) + 2)  # keeps a clean split's slope finite
    target = np.where(bona_fide, 1 - doubt, doubt)

    def loss(line: Floats) -> float:
        logit = line[0] * tamed + line[1]
        return float(shares @ (np.logaddexp(0, logit) - target * logit))

    # A member is never turned upside down, and never flattened into ties.
    slope, offset = minimize(loss, [1.0, 0.0], bounds=[(1e-3, None), (None, None)]).x
    return [centre, spread, slope, offset]


def _fitted_weights(probabilities: Floats, bona_fide: Any, shares: Floats) -> Floats:
    """The mixture with the least Brier score, drawn a little towards equal weights."""
    from scipy.optimize import nnls

    count = probabilities.shape[1]
    errors = (probabilities - bona_fide[:, None]) * np.sqrt(shares)[:, None]
    ridge = np.eye(count) * np.sqrt(0.5 / len(shares))
    system = np.vstack([errors, ridge, np.ones(count)])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), 1))[0]
    return weights / weights.sum()
