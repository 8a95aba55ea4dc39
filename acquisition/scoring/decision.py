"""From a model's score to a decision. Whatever is in doubt is `undecided`."""

import logging
import math
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass

from acquisition.outcomes import Decision, Reason
from acquisition.storage.tables import Score
from pad.detector import Answer, Detector
from pad.sample import Sample

MAX_AT_ONCE = 8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: Reason | None = None
    score: Score | None = None


class Scorer:
    """One model, which may be slow or broken without harm to a capture."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        # A thread cannot be ended from outside, so a model that hangs gets only so many.
        self._threads = threading.BoundedSemaphore(MAX_AT_ONCE)

    def __reduce__(self) -> tuple[object, ...]:
        return Scorer, (self.detector,)  # a worker has threads of its own

    def start(self, sample: Sample) -> Future[Answer]:
        future: Future[Answer] = Future()
        if self._threads.acquire(blocking=False):
            threading.Thread(target=self._assess, args=(sample, future), daemon=True).start()
        else:
            future.set_exception(RuntimeError("earlier calls of this model have not returned"))
        return future

    def _assess(self, sample: Sample, future: Future[Answer]) -> None:
        try:
            # A fusion's members in the order in which their frames come, so none waits for another.
            parts = self.detector.parts
            for part in sorted(parts, key=lambda part: max(part.model.needs.values())):
                part.assess(sample)
            future.set_result(self.detector.assess(sample))
        except Exception as error:
            log.exception("model %s failed", self.detector.version)
            future.set_exception(error)
        finally:
            self._threads.release()


class PendingVerdict:
    """The judging of one capture. It starts at once, and reads the frames as they arrive."""

    def __init__(self, scorer: Scorer | None, sample: Sample, simulated: bool) -> None:
        self._case = (scorer.detector, scorer.start(sample)) if scorer else None
        self._simulated = simulated

    def verdict(self, good_capture: bool, timeout_s: float) -> Verdict:
        if not self._case:
            return Verdict("undecided", "no_model")
        detector, future = self._case
        reason: Reason | None
        if not wait([future], timeout_s).done:
            answer, reason = Answer(math.nan, f"no score within {timeout_s} s"), "model_slow"
        elif error := future.exception():
            answer, reason = Answer(math.nan, repr(error)), "model_failed"
        else:
            answer = future.result()
            reason = "no_answer" if math.isnan(answer.score) else None
        card = detector.card
        score = Score(
            version=detector.version,
            model=card.kind,
            score=None if math.isnan(answer.score) else answer.score,
            threshold=card.threshold,
            detail=answer.reason,
            deciding=False,
        )
        if "simulated" in card.origins and not self._simulated:
            reason = "simulated_model"
        elif not good_capture:
            reason = "bad_capture"
        if reason:
            return Verdict("undecided", reason, score)
        return Verdict("bona_fide" if answer.score >= card.threshold else "attack", None, score)
