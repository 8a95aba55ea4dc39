"""Checks that catch a bad capture while the subject is still there."""

import cv2
import numpy as np

from acquisition.capture.presence import Snapshot
from acquisition.recording.frames import LiveRecording, Recording
from devices.profile import Profile


def check(
    recording: LiveRecording, profile: Profile, before: Snapshot, after: Snapshot
) -> list[str]:
    """The codes of the checks that fail. The snapshots are from either side of the sequence."""
    limits = profile.quality
    lit = [name for name, info in recording.header.channels.items() if info.on_us]
    failed = {
        "moved": not after.still,
        "off_centre": off_centre(before) > limits.max_off_centre,
        "blurred": "visible" in lit and ridge_contrast(recording) < limits.min_ridge_contrast,
        "saturated": any(saturated(recording, name) > limits.max_saturated for name in lit),
        "light_leak": any(
            level > profile.cameras[camera].max_dark
            for camera, level in dark_levels(recording).items()
        ),
    }
    return [code for code, fails in failed.items() if fails]


def off_centre(snapshot: Snapshot) -> float:
    across = snapshot.outline.mean(axis=1)
    covered = np.flatnonzero(across >= 0.2 * across.max())
    return abs((covered.mean() + 0.5) / len(across) - 0.5)


def ridge_contrast(recording: Recording) -> float:
    photo = cv2.pyrDown(recording.corrected("visible", slice(1))[0])
    # A band-pass, as the finest detail is noise and the coarsest is shading.
    ridges = cv2.GaussianBlur(photo, (0, 0), 0.8) - cv2.GaussianBlur(photo, (0, 0), 2.5)
    return float(ridges.std() / max(photo.mean(), 1e-6))


def saturated(recording: Recording, channel: str) -> float:
    pixels = recording.raw(channel, slice(1), crop=True)
    return np.count_nonzero(pixels >= recording.header.channels[channel].full_scale) / pixels.size


def dark_levels(recording: LiveRecording) -> dict[str, float]:
    """Of each camera, as a fraction of full scale. Not the very brightest block: a hot pixel."""
    return {
        info.camera: float(np.quantile(recording.blocks[name], 0.98)) / info.full_scale
        for name, info in recording.header.channels.items()
        if not info.on_us
    }
