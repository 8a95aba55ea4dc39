"""A lone grey image of a print, as square patches."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pad.kinds.finger import enlarged, ridged_cells
from pad.kinds.networks.graph import Graph
from pad.kinds.texture import grey_image
from pad.sample import Image, Mask, NoAnswer, Sample

SIDE = 40
SCORED = 100  # about so many patches of an image
AT_ONCE = 16  # the graph's input is this many
OVERSHOOT = 2.5  # cells by which the hull of the ridges is too wide
FEWEST = 400  # places for a patch, even on a print that is too small or faint to fill one
FLAT = 0.1  # of a well inked patch's deviation: a patch with less shows no ridges
# In log odds. A live print has smudges and scars, so a part of it counts for this much less.
PART_DISCOUNT = 2.0


class Print:
    def __init__(self, sample: Sample) -> None:
        image = grey_image(sample)
        self.image: Image = np.divide(np.maximum(image, 0), max(float(image.max()), 1e-9))
        cells = ridged_cells(self.image)
        hull = enlarged(cells, image.shape).astype(np.uint8)
        depth = np.minimum(cv2.distanceTransform(hull, cv2.DIST_C, 3), max(image.shape))
        # A narrow print keeps its middle.
        self.finger = depth > min(OVERSHOOT * len(image) / len(cells), depth.max() / 4)
        inside = _best_covered(self.finger)
        mean, power = (cv2.blur(values, (SIDE, SIDE)) for values in (self.image, self.image**2))
        variance = power - mean**2
        floor = FLAT**2 * np.quantile(variance[inside], 0.9) if inside.any() else 0
        self.centres: Mask = inside & (variance > max(floor, 1e-6))
        if not self.centres.any():
            raise NoAnswer(f"no part of the image has {SIDE} x {SIDE} pixels of ridges")

    def patches(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Image:
        windows = np.lib.stride_tricks.sliding_window_view(self.image, (SIDE, SIDE))
        return windows[rows - SIDE // 2, columns - SIDE // 2]

    def draw(self, count: int, rng: np.random.Generator) -> Image:
        places = rng.choice(np.flatnonzero(self.centres), count)
        return self.patches(*np.divmod(places, self.image.shape[1]))

    def evidence(self, graph: Graph) -> Image:
        """The log odds of an attack on a grid over the image; nan off the finger."""
        step = max(int(np.sqrt(self.centres.sum() / SCORED)), SIDE // 4)
        places = np.argwhere(self.centres)
        top, left = places[len(places) // 2] % step  # so that the grid meets the finger
        grid = self.centres[top::step, left::step]
        rows, columns = np.nonzero(grid)
        patches = self.patches(top + step * rows, left + step * columns)
        # Patches overlap, so each pixel is seen in most orientations at no further cost.
        turned = np.array([oriented(patch, number) for number, patch in enumerate(patches)])
        batches = np.resize(turned, (-(-len(turned) // AT_ONCE), 1, AT_ONCE, SIDE, SIDE))
        found = np.concatenate([graph.run(batch)["evidence"][0] for batch in batches])
        evidence = np.full(grid.shape, np.nan, np.float32)
        evidence[grid] = found[: len(patches)]
        return evidence


def oriented(patch: Image, number: int) -> Image:
    """In one of a square's eight orientations."""
    return np.rot90(patch.T if number & 4 else patch, number)


def pooled(evidence: Image) -> float:
    """The mean of all patches, unless each one of three by three is far worse."""
    parts = np.lib.stride_tricks.sliding_window_view(np.pad(evidence, 1, "edge"), (3, 3))
    worst = np.nan_to_num(parts.min(axis=(2, 3)), nan=-np.inf).max()
    return float(max(np.nanmean(evidence), worst - PART_DISCOUNT))


def _best_covered(finger: Mask) -> Mask:
    """The centres of the patches that lie wholly on the finger, or else of those that most do."""
    within = (slice(SIDE // 2, -SIDE // 2),) * 2
    covered = np.zeros(finger.shape, np.int32)
    covered[within] = cv2.boxFilter(
        finger.astype(np.uint8), cv2.CV_32S, (SIDE, SIDE), normalize=False
    )[within]
    return covered >= max(np.partition(covered, -FEWEST, None)[-FEWEST], 1)
