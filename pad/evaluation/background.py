"""The background control: the same images with only the finger, and with all but the finger."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from pad.evaluation.protocols import Partition
from pad.kinds.finger import enlarged, ridged_cells
from pad.sample import Example, Image, Sample

CONTROLS = {"finger_only": "Finger only", "background_only": "Background only"}
MARGIN_CELLS = 3  # of doubt on each side of the finger's edge, which neither control shows


def finger_masks(image: Image) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The finger, which is the hull of where there are ridges; and what is well clear of it."""
    finger = ridged_cells(image)
    step = np.ones((3, 3), np.uint8)
    core = cv2.erode(finger, step, iterations=MARGIN_CELLS)
    near = cv2.dilate(finger, step, iterations=MARGIN_CELLS)
    return enlarged(core, image.shape), ~enlarged(near, image.shape)


def masked(image: Image, control: str) -> Image:
    """What is hidden takes the level of what is kept, so nothing of it shows but its outline."""
    kept = finger_masks(image)[control == "background_only"]
    return np.where(kept, image, np.float32(np.median(image[kept]) if kept.any() else 0.5))


def _masked_sample(load: Callable[[], Sample], control: str) -> Sample:
    sample = load()
    return Sample(
        {"visible": min(sample.frames.get("visible", 0), 1)},
        lambda channel, count: masked(sample.read(channel)[0], control)[None],
    )


def masked_example(example: Example, control: str) -> Example:
    load = partial(_masked_sample, example.load, control)
    return replace(example, load=load, stamp=f"{example.stamp}/{control}")


def masked_partition(partition: Partition, control: str) -> Partition:
    parts = ([masked_example(e, control) for e in part] for part in partition.parts.values())
    return Partition(partition.name, partition.summary, *parts)
