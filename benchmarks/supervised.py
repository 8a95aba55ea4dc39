"""From the last frame to the score: in a supervised process, beside a thread of the service.

The frames are a kiosk's, cut down to what the model needs, so none of its work is hidden behind
later frames. They are drawn beforehand, and arrive at the sequence's pace.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import numpy as np

from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.scoring.decision import PendingVerdict, Scorer
from devices.profile import load_profile
from devices.sequence import load_plans, narrow
from pad.detector import Detector
from pad.sample import Sample
from simulators.calibrated import calibrate
from simulators.direct import render
from simulators.scene import FleetBox, Presentation

ROUNDS = 30


def main(model: Path) -> None:
    detector = Detector.load(model)
    scorer, threads = Scorer(detector), ThreadPoolExecutor(1)
    scorer.start()
    calibration = calibrate(box := FleetBox(load_profile()))
    profile = calibration.profile(box.profile)
    plan = narrow(calibration.plan(load_plans(profile)["default"], profile), scorer.needs, profile)
    header = Header.of(plan, profile, "simulated", {}, calibration)
    frames = list(render(plan, Presentation(), box))

    def in_a_thread(sample: Sample) -> Callable[[], float]:
        def work() -> float:
            score = detector.assess(sample).score
            detector.model.coverage(detector.view(sample))
            return score

        return threads.submit(work).result

    def supervised(sample: Sample) -> Callable[[], float]:
        pending = PendingVerdict(scorer, sample, simulated=True)
        return lambda: pending.verdict([], 60).score.score

    def timed(start: Callable[[Sample], Callable[[], float]]) -> tuple[float, float]:
        recording, began_s = LiveRecording(header), time.perf_counter()
        finish = start(recording.sample())
        for slot, frame in frames:
            time.sleep(max(began_s + slot.at_us / 1e6 - time.perf_counter(), 0))
            recording.add(slot, frame)
        last_s = time.perf_counter()
        return finish(), time.perf_counter() - last_s

    rounds = np.array([[timed(in_a_thread), timed(supervised)] for _ in range(ROUNDS)])
    np.testing.assert_allclose(rounds[:, 0, 0], rounds[:, 1, 0], equal_nan=False)
    thread_s, process_s = np.median(rounds[..., 1], axis=0)
    whole = (plan.duration_s + process_s) / (plan.duration_s + thread_s)
    print(
        f"{detector.card.kind}, after the last frame: {process_s * 1e3:.1f} ms supervised, "
        f"{thread_s * 1e3:.1f} ms in a thread; with the sequence, {whole:.3f} x as long"
    )


if __name__ == "__main__":
    for path in sys.argv[1:] or Path(str(files("simulators"))).glob("*.model"):
        main(Path(path))
