"""The capture file: HDF5 with built-in filters only, written once and never changed."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from isal.igzip_lib import IsalError

from acquisition.recording.calibration import UNREADABLE, Calibration, region_of
from acquisition.recording.frames import Recording
from acquisition.recording.header import ChannelInfo, Header
from acquisition.storage import files
from devices.camera import Pixels
from devices.sequence import Sequence
from pad.sample import ChannelSetup
from swirbox.errors import Conflict, Refusal

FORMAT_VERSION = 2
PLAIN_ATTRIBUTES = "camera", "full_scale", "exposure_us", "on_us", "gain", "wavelength_nm", "laser"


class Damaged(Conflict, OSError):
    """A capture file is not what was stored. The message names it."""


class CaptureFile(Recording):
    """A stored capture. Holds no handle open, so there is nothing to close.

    Each frame is checked as it is read. With the `crc32` of its row, every byte is checked first.
    """

    def __init__(self, path: files.StoredFile | str, crc32: int | None = None) -> None:
        self.path = Path(path) if isinstance(path, str) else path
        # Whole: h5py holds a global lock as it reads, so a slow server would stall a live capture.
        self._image = None if isinstance(self.path, Path) else self.path.read_bytes()
        self._first: dict[str, Pixels] = {}  # corrections and checks come back to these frames
        with self._open() as file:
            self.header = self._read_header(file)
        named = re.search(r"\b([0-9a-f]{32})\.h5\b", str(path))
        if named and named[1] != self.header.id:
            raise self._damaged(f"it holds capture {self.header.id}")
        if crc32 is not None and crc32 != self._crc32():
            raise self._damaged("it does not match its checksum")

    def raw(self, channel: str, frames: slice = slice(None), crop: bool = False) -> Pixels:
        wanted = range(self.header.channels[channel].shape[0])[frames]
        window = self._window(channel, crop)
        if wanted != range(1):
            return self._read_frames(channel, wanted, window)
        if channel not in self._first:
            self._first[channel] = self._read_frames(channel, wanted, self._window(channel, False))
        return self._first[channel][:, *window].copy()

    def _read_frames(self, channel: str, wanted: range, window: tuple[slice, slice]) -> Pixels:
        pictures = []
        with self._open() as file:
            chunks = file["channels"][channel].id
            for index in wanted:  # as `Writer.add`, backwards, and for its reason
                data = isal_zlib.decompress(chunks.read_direct_chunk((index, 0, 0))[1])
                planes = np.frombuffer(data, np.uint8).reshape(2, *chunks.shape[1:])
                low, high = planes[:, *window]
                pictures.append(high.astype(np.uint16) << 8 | low)
        return np.stack(pictures)

    def _read_header(self, file: h5py.File) -> Header:
        root = file.attrs
        if (version := root["format_version"]) not in range(1, FORMAT_VERSION + 1):
            message = f"{self.path} has format {version}, which needs a newer swirbox"
            raise Conflict("newer_format", f"{message}; this one reads up to {FORMAT_VERSION}")
        return Header(
            origin=root["origin"],
            sequence_name=root["sequence_name"],
            sequence=Sequence.model_validate_json(root["sequence"]),
            channels={name: _info(name, channel) for name, channel in file["channels"].items()},
            devices=json.loads(root["devices"]),
            calibration=Calibration.read(file["calibration"]) if "calibration" in file else None,
            slot_mm=float(root.get("slot_mm", Header.slot_mm)),
            id=root["id"],
            created_at=datetime.fromisoformat(root["created_at"]),
        )

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        source = self.path if self._image is None else io.BytesIO(self._image)
        try:
            with h5py.File(source, "r", locking=False) as file:
                yield file
        except (FileNotFoundError, PermissionError, Refusal):
            raise
        except (*UNREADABLE, IsalError) as error:  # type: ignore[misc]
            raise self._damaged(error) from None

    def _crc32(self) -> int:
        return files.crc32(self.path) if self._image is None else isal_zlib.crc32(self._image)

    def _damaged(self, how: object) -> Damaged:
        return Damaged("damaged", f"{self.path} is damaged: {how}. Restore it from a backup.")


def _info(name: str, channel: h5py.Dataset) -> ChannelInfo:
    known = dict(channel.attrs)
    if "wavelength_nm" not in known:  # format 1 knew a light by its name alone
        light = ChannelSetup.named(name) if known["on_us"] else ChannelSetup()
        known |= {
            "wavelength_nm": light.wavelength_nm or 550 * (name == "visible"),
            "laser": light.laser,
        }
    plain = {key: np.asarray(known[key]).item() for key in PLAIN_ATTRIBUTES}
    return ChannelInfo(shape=channel.shape, roi=region_of(known["roi"]), **plain)
