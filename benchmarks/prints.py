"""How well prints match, by NIST's matcher, on simulated fingers.

    python -m benchmarks.prints [--fingers 200] [--originals FOLDER]

Each image in the folder, a contact print, is also laid on the simulated finger and captured.
"""

import argparse
import base64
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.stats import spearmanr

from acquisition.recording.frames import Recording
from acquisition.recording.prints import Print, extract, from_photo
from benchmarks.photos import Grey, photograph
from pad.detector import Detector
from simulators import DEFAULT_MODEL
from simulators.dataset import recording
from simulators.scene import VARIATIONS, Presentation
from tests.matcher import MATCH, minutiae
from tests.serving import Served

FIRST = 14_000_000  # of the people and seeds, which no model was fitted on
OTHERS = 25  # impostors for each finger
BOXES = 1, 2  # of the fleet: one to enrol on, and one to come back to
MODEL = Detector.from_bytes(DEFAULT_MODEL.read_bytes())


def taken(person: int, visit: int, **more: Any) -> Recording:
    shown = Presentation(seed=FIRST + 10 * person + visit, person=FIRST + person, finger=2, **more)
    return recording(shown, BOXES[visit > 0])


def given(capture: Recording) -> Print:
    return extract(capture).within(MODEL.model.coverage(MODEL.view(capture.sample())))


def turned_and_scaled(capture: Recording) -> Grey:
    photo = np.rot90(capture.corrected("visible")[0], -1)
    scale = 500 / 25.4 * capture.header.slot_mm / len(photo)
    photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.normalize(photo, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def twice(fingers: int) -> tuple[list[Print], float]:
    """Gives each finger's enrolled print, and the threshold for a false match rate of 0.1%."""
    ways: dict[str, Callable[[Recording], Any]] = {"plain": turned_and_scaled, "ours": extract}
    found: dict[str, list[Any]] = {name: [] for name in ways}
    cpu_s: Counter[str] = Counter()
    enrolled = []
    for person, visit in np.ndindex(fingers, 2):
        capture = taken(person, visit)
        shown = given(capture)  # which also draws the frames, before they are timed
        for name, way in ways.items():
            start_s = time.process_time()
            image = way(capture)
            cpu_s[name] += time.process_time() - start_s
            found[name].append(minutiae(shown.pixels if name == "ours" else image))
        enrolled += [] if visit else [shown]
    for name, templates in found.items():
        first, second = templates[::2], templates[1::2]
        genuine = np.array([a.compare(b) for a, b in zip(first, second, strict=True)])
        others = range(1, min(OTHERS + 1, fingers))
        impostor = [a.compare(second[i - k]) for i, a in enumerate(first) for k in others]
        threshold = float(np.quantile(impostor, 0.999, method="higher"))
        print(
            f"{name:6}{np.mean(genuine <= threshold):6.1%} of {fingers} fail at an FMR of 0.1% "
            f"(above {threshold:.0f}, in {len(impostor)} pairs); least score {genuine.min()}, "
            f"median {np.median(genuine):.0f}; {cpu_s[name] / fingers * 500:.0f} ms of CPU"
        )
    return enrolled, threshold


def against_contact(enrolled: list[Print]) -> None:
    """As a legacy system would: a flat print is laid on a finger, and must be found again."""
    scores = []
    for person, contact in enumerate(enrolled):
        capture = taken(person + 1, 3, ridges=contact.png())
        plain, template = turned_and_scaled(capture), minutiae(contact.pixels)
        found = plain, plain[:, ::-1], given(capture).pixels
        scores.append([template.compare(minutiae(image)) for image in found])
    for name, own in zip(("plain", "mirrored", "ours"), np.transpose(scores), strict=True):
        print(
            f"{name:9}against a contact print: {np.mean(own < MATCH):6.1%} of {len(own)} score "
            f"under {MATCH}; median {np.median(own):.0f}"
        )


def quality(enrolled: list[Print]) -> None:
    """Poor presentations on the box, and photos from outside it."""
    rng, found = np.random.default_rng(1), {"box": [], "outside": []}
    for person, first in enumerate(enrolled):
        poor = {"defocus_mm": rng.uniform(1, 5), "offset_mm": rng.normal(0, 2)}
        photo = photograph(first.pixels, person, rng.uniform(0.04, 0.16), rng.uniform(0.01, 0.04))
        template = minutiae(first.pixels)
        for name, again in (
            ("box", extract(taken(person, 2, **poor))),
            ("outside", from_photo(photo.astype(np.float32))),
        ):
            found[name].append((again.quality, template.compare(minutiae(again.pixels))))
    for name, pairs in found.items():
        qualities, scores = np.transpose(pairs)
        print(f"{name}: quality and score have a rank correlation of {spearmanr(pairs)[0]:.2f}")
        for low, high in pairwise((0, 15, 25, 40, 60, 101)):
            matched = scores[(low <= qualities) & (qualities < high)] >= MATCH
            print(f"  quality {low:2} to {high - 1:3}: {matched.sum():3} of {matched.size} match")


def attacks(enrolled: list[Print], threshold: float) -> None:
    """Each instrument is made from its donor's enrolled print, and shown by someone else."""
    tried, matched, accepted = Counter[str](), Counter[str](), Counter[str]()
    for number, species in enumerate([*VARIATIONS] * max(len(enrolled) // 10, 1)):
        donor = enrolled[number % len(enrolled)]
        capture = taken(len(enrolled) + number, 1, kind=species, ridges=donor.png())
        shown, score = given(capture), MODEL.assess(capture.sample()).score
        matches = minutiae(donor.pixels).compare(minutiae(shown.pixels)) > threshold
        tried[species] += 1
        matched[species] += matches
        passes = score is not None and score >= MODEL.card.threshold and shown.usable
        accepted[species] += matches and passes
    print(f"Of {tried.total()} attacks, {matched.total() / tried.total():.1%} match their donor")
    print(f"IAPAR, with the default model: {accepted.total() / tried.total():.1%}")
    for species, count in (+accepted).most_common():
        print(f"  {species}: {count} of {tried[species]}")


def originals(folder: Path, ppi: float, seeds: int = 5) -> None:
    with tempfile.TemporaryDirectory() as data_dir, Served(data_dir) as served:
        served.ready()
        for path in sorted(folder.iterdir()):
            grey, scores = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), []
            grey = cv2.resize(grey, None, fx=500 / ppi, fy=500 / ppi, interpolation=cv2.INTER_CUBIC)
            for seed in range(1, seeds + 1):
                served.present(seed=seed)
                served.admin.put("/simulator/presentation/ridges", content=path.read_bytes())
                answer = served.capture(print="png")
                found = answer["print"] and minutiae(base64.b64decode(answer["print"]))
                scores.append(minutiae(grey).compare(found) if found else answer["decision"])
            print(f"{path.name} through /capture: {scores}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fingers", type=int, default=200)
    parser.add_argument("--originals", type=Path)
    parser.add_argument("--ppi", type=float, default=500, help="of the originals")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if options.originals:
        originals(options.originals, options.ppi)
    if options.fingers:
        prints, limit = twice(options.fingers)
        against_contact(prints[:50])
        quality(prints)
        attacks(prints, limit)
