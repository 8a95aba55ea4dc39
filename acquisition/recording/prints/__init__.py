"""The fingerprint in a capture's finger photo."""

from acquisition.recording.frames import Recording
from acquisition.recording.header import Header
from acquisition.recording.prints.extraction import from_photo
from acquisition.recording.prints.image import Print

__all__ = ["Print", "extract", "from_photo", "shows_ridges"]

MIN_PX_MM = 10  # about four pixels from one ridge to the next


def shows_ridges(header: Header) -> bool:
    """Whether the capture has a finger photo that is fine enough for a print."""
    return _px_mm(header) >= MIN_PX_MM


def extract(recording: Recording) -> Print:
    """A capture that shows no ridges gives a blank print, of quality 0."""
    header = recording.header
    if not (header.photo and shows_ridges(header)):
        return Print.blank()
    return from_photo(recording.corrected(header.photo, slice(1))[0], _px_mm(header))


def _px_mm(header: Header) -> float:
    return header.channels[header.photo].roi.width / header.slot_mm if header.photo else 0
