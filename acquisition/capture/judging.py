"""All that is worked out from a capture's frames. It starts with the first of them."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

from acquisition.capture.inspection import inspect
from acquisition.collection.labels import Label
from acquisition.recording import prints
from acquisition.recording.frames import LiveRecording
from acquisition.scoring.decision import Verdict
from acquisition.scoring.models import Models
from devices.profile import Profile


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    quality: list[str]  # the codes of the checks that failed
    light_levels: dict[str, float]
    print: prints.Print | None


class Judging:
    def __init__(
        self,
        recording: LiveRecording,
        profile: Profile,
        models: Models,
        simulated: bool,
        pool: Executor,
    ) -> None:
        has_print = prints.shows_ridges(recording.header)
        self._print = pool.submit(prints.extract, recording) if has_print else None
        self.inspection = pool.submit(inspect, recording, profile).result
        self._verdict = models.judge(recording.sample(), simulated)

    def outcome(self, quality: list[str], label: Label | None, timeout_s: float) -> Outcome:
        verdict = self._verdict.verdict(quality, timeout_s)
        shown = self._print.result().within(verdict.coverage) if self._print else None
        # An attack stays one, and counts as one, however few ridges it has.
        if shown and not shown.usable and not quality and "attack" not in (label, verdict.decision):
            quality = ["poor_print"]
            if verdict.decision == "bona_fide":
                verdict = replace(verdict, decision="undecided", reason="bad_capture")
        return Outcome(verdict, quality, self.inspection().light_levels, shown)
