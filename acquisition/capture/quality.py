"""Checks that catch a bad capture while the subject is still there."""

import cv2
import numpy as np

from acquisition.capture.presence import Snapshot
from acquisition.recording.frames import LiveRecording, Recording
from acquisition.recording.header import Header
from devices.profile import Profile

NEAR_CLIP = 0.995


def placement(before: Snapshot, moved: bool, profile: Profile) -> list[str]:
    """The codes of the checks that fail. `before` is from just before the sequence."""
    failed = {"moved": moved, "off_centre": off_centre(before) > profile.quality.max_off_centre}
    return [code for code, fails in failed.items() if fails]


def of_frames(recording: LiveRecording, profile: Profile) -> list[str]:
    """The codes of the checks that fail. It needs only each channel's first frame."""
    limits, lit, photo = profile.quality, recording.header.lit, recording.header.photo
    failed = {
        "blurred": photo and ridge_contrast(recording, photo) < limits.min_ridge_contrast,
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


def ridge_contrast(recording: Recording, channel: str) -> float:
    photo = cv2.pyrDown(recording.corrected(channel, slice(1))[0])
    # A band-pass, as the finest detail is noise and the coarsest is shading.
    ridges = cv2.GaussianBlur(photo, (0, 0), 0.8) - cv2.GaussianBlur(photo, (0, 0), 2.5)
    return float(ridges.std() / max(photo.mean(), 1e-6))


def clip_of(header: Header, channel: str) -> int:
    info = header.channels[channel]
    return (header.calibration and header.calibration.cameras[info.camera].clip) or info.full_scale


def saturated(recording: Recording, channel: str) -> float:
    """At the measured clip level; or, should that have fallen, sharing the highest value."""
    pixels = recording.raw(channel, slice(1), crop=True)[0]
    step = max(1, pixels.shape[1] // 150)
    pixels = pixels[::step, ::step]
    highest = np.quantile(pixels, 0.995, method="higher")  # below the stuck pixels
    return float(np.mean(pixels >= min(NEAR_CLIP * clip_of(recording.header, channel), highest)))


def dark_levels(recording: LiveRecording) -> dict[str, float]:
    """Of each camera, as a fraction of full scale. Not the very brightest block: a hot pixel."""
    return {
        info.camera: float(np.quantile(recording.blocks(name), 0.98)) / info.full_scale
        for name, info in recording.header.channels.items()
        if not info.on_us
    }
