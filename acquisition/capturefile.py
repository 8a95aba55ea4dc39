"""The capture file: HDF5 with built-in filters only, written once and never changed."""

import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from isal import isal_zlib
from isal.igzip_lib import IsalError

from acquisition.recording.calibration import UNREADABLE, Calibration, numbers_of, region_of
from acquisition.recording.frames import Recording
from acquisition.recording.header import ChannelInfo, Header
from acquisition.storage import files
from devices.camera import Frame, Pixels
from devices.sequence import Sequence, Slot
from pad.sample import ChannelSetup
from swirbox.errors import Conflict, Refusal

FORMAT_VERSION = 2
SYNC_EVERY_BYTES = 2 << 20
PLAIN_ATTRIBUTES = "camera", "full_scale", "exposure_us", "on_us", "gain", "wavelength_nm", "laser"
STAMPS = {"frame_ids": "<i8", "timestamps_us": "<f8"}


class Damaged(Conflict, OSError):
    """A capture file is not what was stored. The message names it."""


class Writer:
    """Compresses each frame and sends it to the disk as it comes, so little is left at the end.

    Only HDF5's tables, which lie before the first frame, are ever rewritten.
    """

    def __init__(self, path: Path, header: Header) -> None:
        self._header = header
        self._disk = _Disk(path, "r+")
        self._file = h5py.File(self._disk, "w")
        self._channels: dict[str, h5py.Dataset] = {}
        self._stamps: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._syncer = ThreadPoolExecutor(1, "sync")
        self._syncs: list[Future[None]] = []
        self._unsynced = 0
        self._missing = sum(info.shape[0] for info in header.channels.values())

    def __enter__(self) -> Self:
        return self

    @property
    def complete(self) -> bool:
        return not self._missing

    def add(self, slot: Slot, frame: Frame) -> None:
        if not self._channels:  # now, when it delays neither the sequence's start nor its end
            self._lay_out(self._header)
        # HDF5's own shuffle and deflate, in a tenth of the time that its filters take.
        planes = np.empty((2, *frame.pixels.shape), np.uint8)
        planes[0], planes[1] = frame.pixels, frame.pixels >> 8
        chunk = isal_zlib.compress(planes.data, 1)
        self._channels[slot.channel].id.write_direct_chunk((slot.index, 0, 0), chunk)
        self._disk.raise_failure()
        self._missing -= 1
        channel, stamps = self._channels[slot.channel], self._stamps[slot.channel]
        stamps.append((frame.id, frame.timestamp_us))
        if len(stamps) == len(channel):
            for name, values in zip(STAMPS, zip(*stamps, strict=True), strict=True):
                channel.attrs.modify(name, values)
        self._unsynced += len(chunk)
        if self._unsynced > SYNC_EVERY_BYTES:
            self._syncs.append(self._syncer.submit(os.fdatasync, self._disk.fileno()))
            self._unsynced = 0

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._disk, self._syncer:
            self._file.close()
        if not failure:
            self._disk.raise_failure()
            for sync in self._syncs:
                sync.result()  # Linux reports a failed write-back once only

    def _lay_out(self, header: Header) -> None:
        self._file.attrs.update(
            format_version=FORMAT_VERSION,
            id=header.id,
            created_at=header.created_at.isoformat(),
            origin=header.origin,
            sequence_name=header.sequence_name,
            sequence=header.sequence.model_dump_json(),
            devices=json.dumps(header.devices),
            slot_mm=header.slot_mm,
        )
        self._channels = {name: self._create(name, info) for name, info in header.channels.items()}
        if header.calibration:
            header.calibration.write(self._file.create_group("calibration"))

    def _create(self, name: str, info: ChannelInfo) -> h5py.Dataset:
        channel = self._file.create_dataset(
            f"channels/{name}",
            info.shape,
            "<u2",
            chunks=(1, *info.shape[1:]),
            shuffle=True,
            compression="gzip",
        )
        channel.attrs.update({key: getattr(info, key) for key in PLAIN_ATTRIBUTES})
        channel.attrs["roi"] = numbers_of(info.roi)
        channel.attrs.update({key: np.zeros(info.shape[0], kind) for key, kind in STAMPS.items()})
        for index in range(info.shape[0]):  # so that the index of chunks is whole from the start
            channel.id.write_direct_chunk((index, 0, 0), b"\0")
        return channel


class _Disk(io.FileIO):
    """Keeps a full disk from HDF5, which cannot close a file after a write has failed."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self._failure else super().truncate(size)

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure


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
