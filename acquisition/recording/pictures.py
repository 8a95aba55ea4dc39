"""A capture as pictures for people to look at."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.recording.frames import Recording
from acquisition.recording.header import ChannelInfo
from pad.kinds import speckle
from pad.sample import Image
from swirbox.errors import NotFound

WHITE_PERCENTILE = 99.5
TILE = 200, 600
SPECKLE_FRAMES = 16
SPECKLE_PATCH = 5
SPECKLE_TOP = 0.3  # the same for every capture, so that two maps can be compared
SPOT = 0.15  # of the laser's brightest patch: in less light, the contrast is the sensor's noise
HOT = 0.8  # of a heat map's range: from here on it has the scale's last colour
ACCEPTED_TOP = 0.15  # of the colour scale, for a capture in which the model sees no attack


def png(recording: Recording, channel: str, frame: int = 0, raw: bool = False) -> bytes:
    """Corrected, cropped and stretched to 8 bits; or, `raw`, the whole frame's exact counts."""
    info = _channel(recording, channel)
    if frame >= info.shape[0]:
        raise NotFound("frame", f"{frame} in {channel}, which has {info.shape[0]}")
    one = slice(frame, frame + 1)
    if raw:
        return _encoded(recording.raw(channel, one)[0])
    return _encoded(_grey(recording.corrected(channel, one)[0], info))


def contact_sheet(recording: Recording) -> bytes:
    """Every channel's first frame as one JPEG: tiles of one size, top to bottom by name."""
    channels = sorted(recording.header.channels.items())
    sheet = np.zeros((len(channels), *TILE), np.uint8)
    for tile, (name, info) in zip(sheet, channels, strict=True):
        image = recording.corrected(name, slice(1))[0]
        scale = min(TILE[0] / image.shape[0], TILE[1] / image.shape[1])
        height, width = (max(1, round(side * scale)) for side in image.shape)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        fitted = cv2.resize(image, (width, height), interpolation=method)
        tile[(TILE[0] - height) // 2 :, (TILE[1] - width) // 2 :][:height, :width] = _grey(
            fitted, info
        )
    return cv2.imencode(".jpg", sheet.reshape(-1, TILE[1]))[1].tobytes()


def speckle_png(recording: Recording) -> bytes:
    """From blue, where flowing blood stirs the pattern, to yellow. Black outside the spot."""
    if not (laser := recording.header.laser):
        raise NotFound("channel", "of a laser in this capture")
    frames = recording.corrected(laser, slice(SPECKLE_FRAMES))
    level = speckle.patch_means(frames.mean(axis=0), SPECKLE_PATCH)
    # From frame to frame: over longer, a trembling hand blurs a dead material's pattern too.
    moving = speckle.moving_contrast(frames, SPECKLE_PATCH)
    colours = _coloured(np.maximum(1 - moving / SPECKLE_TOP, 0), cv2.COLORMAP_VIRIDIS)
    colours[level < max(SPOT * level.max(), speckle.FAINT)] = 0
    return _encoded(cv2.resize(colours, frames.shape[:0:-1]))


def heatmap_png(recording: Recording, evidence: Image, channel: str, accepted: bool) -> bytes:
    """A model's evidence of an attack, over that channel."""
    grey = _stretched(recording.corrected(channel, slice(1))[0])
    heat = cv2.resize(np.nan_to_num(evidence).astype(np.float32), grey.shape[::-1])
    # Models share no unit, and every map has a highest place: only a refusal gets to yellow.
    top = ACCEPTED_TOP if accepted else 1.0
    shares = np.minimum((heat - heat.min()) / (HOT * np.ptp(heat) or 1), 1)
    colours = _coloured(top * shares, cv2.COLORMAP_INFERNO)
    return _encoded(cv2.addWeighted(colours, 0.7, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), 0.3, 0))


def _channel(recording: Recording, channel: str) -> ChannelInfo:
    if info := recording.header.channels.get(channel):
        return info
    raise NotFound("channel", channel)


def _grey(image: NDArray[Any], info: ChannelInfo) -> NDArray[Any]:
    # A dark is left unstretched, so that it looks dark unless light has leaked in.
    return _stretched(image) if info.on_us else cv2.convertScaleAbs(image, alpha=255)


def _stretched(image: NDArray[Any]) -> NDArray[Any]:
    white = float(np.percentile(image[::2, ::2], WHITE_PERCENTILE))
    return cv2.convertScaleAbs(image, alpha=255 / max(white, 1e-3))


def _coloured(shares: NDArray[Any], scale: int) -> NDArray[Any]:
    return cv2.applyColorMap(cv2.convertScaleAbs(shares, alpha=255), scale)


def _encoded(pixels: NDArray[Any]) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()
