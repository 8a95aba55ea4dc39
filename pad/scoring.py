"""Scoring a data set."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pad.data.audit import audit
from pad.detector import Answer, Detector
from pad.metrics.scores import Scores
from pad.modelfile import marks
from pad.sample import Example, NoAnswer
from swirbox.errors import OutOfReach
from swirbox.progress import Track, untracked
from swirbox.workers import HERE, Workers


@dataclass(frozen=True)
class Outcome:
    score: float  # nan when there is none
    reason: str | None  # why there is none
    seconds: float  # to read the sample and score it


def score_example(detector: Detector, example: Example) -> Outcome:
    start = time.perf_counter()
    try:
        answer = detector.assess(example.load())
    except OutOfReach:
        raise
    except (NoAnswer, OSError) as error:
        answer = Answer(math.nan, str(error))
    return Outcome(answer.score, answer.reason, time.perf_counter() - start)


def score_examples(
    detector: Detector,
    examples: Sequence[Example],
    track: Track = untracked,
    workers: Workers = HERE,
) -> list[Outcome]:
    outcomes = workers.map(partial(score_example, detector), examples)
    return [next(outcomes) for _ in track(examples, "Scoring")]


def labelled(examples: Sequence[Example], outcomes: Iterable[Outcome]) -> Scores:
    return Scores.of(examples, (outcome.score for outcome in outcomes))


def score_data(
    detector: Detector,
    examples: Sequence[Example],
    track: Track = untracked,
    workers: Workers = HERE,
) -> tuple[Scores, dict[str, str], list[str]]:
    """The scores, the reason for each non-response by id, and warnings about the data."""
    checked = audit(examples, track, workers)
    outcomes = score_examples(detector, checked.examples, track, workers)
    reasons = {e.id: o.reason for e, o in zip(examples, outcomes, strict=True) if o.reason}
    seen = {example.id for example in detector.fitted_on(checked.examples)}
    fitted_on = [example.id in seen for example in checked.examples]
    scores = replace(labelled(checked.examples, outcomes), fitted_on=fitted_on)
    warnings = checked.warnings + scores.fair()[1]
    if count := len(marks(checked.examples) & detector.held_out):
        warnings.append(f"{count} of these examples set its threshold, so they flatter it too.")
    return scores, reasons, warnings
