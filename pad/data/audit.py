"""What is wrong with an imported data set: unreadable images, copies, a telltale background."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pad.metrics.curve import Curve
from pad.sample import Example, NoAnswer
from swirbox.errors import OutOfReach, some
from swirbox.progress import Track, untracked
from swirbox.workers import HERE, Workers

CORNER = 32
TELLTALE_D_EER = 0.2
MIN_FOR_CORNERS = 20  # of each class; with fewer, some corner ranks them by chance
_CORNERS = {
    "top left": np.s_[:CORNER, :CORNER],
    "top right": np.s_[:CORNER, -CORNER:],
    "bottom left": np.s_[-CORNER:, :CORNER],
    "bottom right": np.s_[-CORNER:, -CORNER:],
}


@dataclass(frozen=True)
class Inspection:
    digest: bytes = b""  # of the pixels, so that a copy in another format is found too
    corners: dict[str, float] = field(default_factory=dict)
    fault: str | None = None


@dataclass(frozen=True)
class Audit:
    examples: list[Example]  # all of them; subjects who share a copy have become one subject
    unusable: dict[str, str]  # why, by id
    duplicates: list[list[str]]  # ids with the same pixels
    warnings: list[str]

    def usable(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if example.id not in self.unusable]


def inspect(example: Example) -> Inspection:
    try:
        sample = example.load()
        digest = hashlib.sha256()
        for channel in sorted(sample.frames):
            image = sample.read(channel)[0]
            digest.update(image.tobytes())
    except OutOfReach:
        raise
    except (NoAnswer, OSError) as error:
        return Inspection(fault=str(error))
    corners = {}
    if set(sample.frames) == {"visible"} and min(image.shape) >= 3 * CORNER:
        for name, where in _CORNERS.items():
            corners[f"brightness of the {name}"] = float(image[where].mean())
            corners[f"contrast of the {name}"] = float(image[where].std())
    return Inspection(digest.digest(), corners)


def audit(examples: Sequence[Example], track: Track = untracked, workers: Workers = HERE) -> Audit:
    imported = [e for e in examples if e.origin == "imported" and not e.vetted]
    inspections = workers.map(inspect, imported)
    seen = [(example, next(inspections)) for example in track(imported, "Checking the data")]
    unusable = {example.id: look.fault for example, look in seen if look.fault}
    by_pixels = defaultdict(list)
    for example, look in seen:
        if not look.fault:
            by_pixels[look.digest].append(example)
    copies = [group for group in by_pixels.values() if len(group) > 1]

    warnings = []
    if unusable:
        named = [f"{name} ({why})" for name, why in unusable.items()]
        warnings.append(f"{len(named)} example(s) cannot be used: {some(named)}.")
    mixed = [group for group in copies if len({example.bona_fide for example in group}) > 1]
    for groups, what in (copies, "duplicates"), (mixed, "duplicates labelled as both classes"):
        if named := [" = ".join(example.id for example in group[:3]) for group in groups]:
            warnings.append(f"{len(named)} set(s) of {what}: {some(named)}.")
    warnings += _telltale_corner([(example, look) for example, look in seen if look.corners])
    duplicates = [[example.id for example in group] for group in copies]
    stamps = {example.id: look.digest.hex() for example, look in seen}
    examples = [
        replace(example, stamp=stamps.get(example.id, example.stamp)) for example in examples
    ]
    return Audit(_join_subjects(examples, copies), unusable, duplicates, warnings)


def _join_subjects(examples: Sequence[Example], copies: list[list[Example]]) -> list[Example]:
    """So that no split can put an image on one side and its copy on the other."""
    joined: dict[str, str] = {}

    def root(subject: str) -> str:
        while subject in joined:
            subject = joined[subject]
        return subject

    for group in copies:
        first, *others = sorted({root(example.subject) for example in group})
        joined |= dict.fromkeys(others, first)
    return [replace(example, subject=root(example.subject)) for example in examples]


def _telltale_corner(seen: list[tuple[Example, Inspection]]) -> list[str]:
    bona_fide = np.array([example.bona_fide for example, _ in seen], bool)
    if min(bona_fide.sum(), (~bona_fide).sum()) < MIN_FOR_CORNERS:
        return []
    errors = {}
    for name in seen[0][1].corners:
        values = np.array([look.corners[name] for _, look in seen])
        curve = Curve.of(values[bona_fide], values[~bona_fide])
        error = (curve.apcer + curve.bpcer)[curve.equal_error()] / 2
        errors[name] = min(error, 1 - error)
    name = min(errors, key=errors.__getitem__)
    if errors[name] > TELLTALE_D_EER:
        return []
    return [
        f"The {name} {CORNER} x {CORNER} corner alone tells the classes apart (D-EER "
        f"{errors[name]:.1%}). If no finger is there, a model can score well on this data by "
        "recognising the session and not the attack."
    ]
