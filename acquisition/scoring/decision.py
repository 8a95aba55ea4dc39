"""From a model's score to a decision. Whatever is in doubt is `undecided`."""

import logging
import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field

from acquisition.outcomes import Decision, Reason
from acquisition.storage.tables import Score
from pad.detector import Answer
from pad.modelfile import ModelFile
from pad.sample import Image, Mask, Sample
from pad.supervised import Failure, Finding, ModelProcess

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: Reason | None = None
    score: Score | None = None
    coverage: Mask | None = field(default=None, compare=False)  # what the score vouches for


class Scorer:
    """One model, in a process that is started when needed, and again after a crash or a hang."""

    def __init__(self, file: ModelFile) -> None:
        self.file, self.card, self.version = file, file.card, file.version
        self.needs: dict[str, int] = {}  # known once it has been started
        self._process: ModelProcess | None = None
        self._starting = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return Scorer, (self.file,)

    @property
    def running(self) -> bool:
        return bool((process := self._process) and process.alive)

    def start(self) -> ModelProcess | Failure:
        with self._starting:
            if not (self._process and self._process.alive):
                process = ModelProcess()
                if isinstance(needs := process.load(self.file), Failure):
                    process.close()
                    return needs
                self._process, self.needs = process, needs
            return self._process

    def coverage(self, sample: Sample) -> Mask | None:
        return self._finding(sample, False).coverage

    def heatmap(self, sample: Sample) -> tuple[Image, str, bool] | None:
        """Where it sees an attack, the first channel that it reads, and whether it accepts."""
        found = self._finding(sample, True)
        if found.heatmap is None:
            return None
        return found.heatmap, next(iter(self.needs)), found.answer.score >= self.card.threshold

    def _finding(self, sample: Sample, heatmap: bool) -> Finding:
        process = self.start()
        found = process if isinstance(process, Failure) else process.assess(sample, heatmap)
        return Finding(Answer(math.nan, found.why)) if isinstance(found, Failure) else found


class PendingVerdict:
    """The judging of one capture. It starts at once, and reads the frames as they arrive."""

    def __init__(
        self,
        scorer: Scorer | None,
        sample: Sample,
        simulated: bool,
        deciding: bool = False,
        unusable: bool = False,
    ) -> None:
        """`unusable`: there is no scorer because the model that should decide does not load."""
        self._scorer, self._simulated = scorer, simulated
        self._deciding, self._unusable = deciding, unusable
        self._process: ModelProcess | None = None  # once it has been asked
        self._found: Future[Finding | Failure] = Future()
        if scorer:
            threading.Thread(target=self._ask, args=(scorer, sample), daemon=True).start()

    def _ask(self, scorer: Scorer, sample: Sample) -> None:
        try:
            if isinstance(process := scorer.start(), Failure):
                return self._found.set_result(process)
            self._process = process
            self._found.set_result(process.assess(sample))
        except Exception as error:
            self._found.set_exception(error)

    def verdict(self, failed: Sequence[str], timeout_s: float) -> Verdict:
        """`failed` has the codes of the quality checks that the capture failed.

        Raises what reading the sample raised: a damaged file is not the model's fault.
        """
        if not (scorer := self._scorer):
            return Verdict("undecided", "model_failed" if self._unusable else "no_model")
        reason: Reason | None
        if wait([self._found], timeout_s).done:
            found, reason = self._found.result(), "model_failed"
        else:
            found, reason = Failure(f"no score within {timeout_s} s"), "model_slow"
            if self._process:
                self._process.close()
        if isinstance(found, Failure):
            log.error("model %s failed: %s", scorer.version, found.trace or found.why)
            found = Finding(Answer(math.nan, found.why))
        else:
            reason = "no_answer" if found.answer.reason else None
        answer, card = found.answer, scorer.card
        score = Score(
            version=scorer.version,
            model=card.kind,
            score=None if answer.reason else answer.score,
            threshold=card.threshold,
            detail=answer.reason,
            deciding=self._deciding,
        )
        if "simulated" in card.origins and not self._simulated:
            reason = "simulated_model"
        elif failed:
            reason = "light_drift" if "light_drift" in failed else "bad_capture"
        decision = "undecided" if reason else decision_of(score.score, card.threshold)
        return Verdict(decision, reason, score, found.coverage)


def decision_of(score: float | None, threshold: float) -> Decision:
    if score is None:
        return "undecided"
    return "bona_fide" if score >= threshold else "attack"
