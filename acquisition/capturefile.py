"""The capture file: HDF5 with built-in filters only, written once and never changed."""

import io
import json
import os
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from isal import isal_zlib
from isal.igzip_lib import IsalError

from acquisition.recording.calibration import ROI_KEYS, Calibration, roi_of
from acquisition.recording.frames import Recording
from acquisition.recording.header import ChannelInfo, Header
from acquisition.storage.files import StoredFile
from devices.camera import Frame, Pixels
from devices.sequence import Sequence, Slot

FORMAT_VERSION = 1
SYNC_EVERY_BYTES = 2 << 20
PLAIN_ATTRIBUTES = "camera", "full_scale", "exposure_us", "on_us", "gain"


class Writer:
    """Compresses each frame and sends it to the disk as it comes, so little is left at the end."""

    def __init__(self, path: Path, header: Header) -> None:
        self._disk = _Disk(path, "r+")
        self._file = h5py.File(self._disk, "w")
        self._file.attrs.update(
            format_version=FORMAT_VERSION,
            id=header.id,
            created_at=header.created_at.isoformat(),
            origin=header.origin,
            sequence_name=header.sequence_name,
            sequence=header.sequence.model_dump_json(),
            devices=json.dumps(header.devices),
        )
        self._channels = {name: self._create(name, info) for name, info in header.channels.items()}
        self._stamps: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._syncer = ThreadPoolExecutor(1, "sync")
        self._syncs: list[Future[None]] = []
        self._unsynced = 0
        self._calibration = header.calibration

    def __enter__(self) -> Self:
        return self

    def add(self, slot: Slot, frame: Frame) -> None:
        if self._calibration and not self._stamps:  # now, when it delays neither start nor end
            self._calibration.write(self._file.create_group("calibration"))
        # HDF5's own shuffle and deflate, in a tenth of the time that its filters take.
        planes = np.empty((2, *frame.pixels.shape), np.uint8)
        planes[0], planes[1] = frame.pixels, frame.pixels >> 8
        chunk = isal_zlib.compress(planes.data, 1)
        self._channels[slot.channel].id.write_direct_chunk((slot.index, 0, 0), chunk)
        self._disk.raise_failure()
        self._stamps[slot.channel].append((frame.id, frame.timestamp_us))
        self._unsynced += len(chunk)
        if self._unsynced > SYNC_EVERY_BYTES:
            self._syncs.append(self._syncer.submit(os.fdatasync, self._disk.fileno()))
            self._unsynced = 0

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._disk, self._syncer, self._file:
            for name, stamps in self._stamps.items():
                ids, times_us = zip(*stamps, strict=True)
                self._channels[name].attrs.update(frame_ids=ids, timestamps_us=times_us)
        if not failure:
            self._disk.raise_failure()
            for sync in self._syncs:
                sync.result()  # Linux reports a failed write-back once only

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
        channel.attrs["roi"] = [getattr(info.roi, key) for key in ROI_KEYS]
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
    """A stored capture. Holds no handle open, so there is nothing to close."""

    def __init__(self, path: StoredFile | str) -> None:
        self.path = path
        self._image = None if isinstance(path, Path | str) else _fetched(path)
        with self._open() as file:
            root = file.attrs
            if (version := root.get("format_version")) != FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format {version}; this swirbox reads {FORMAT_VERSION}"
                )
            self.header = Header(
                origin=root["origin"],
                sequence_name=root["sequence_name"],
                sequence=Sequence.model_validate_json(root["sequence"]),
                channels={name: _info(channel) for name, channel in file["channels"].items()},
                devices=json.loads(root["devices"]),
                calibration=Calibration.read(file["calibration"])
                if "calibration" in file
                else None,
                id=root["id"],
                created_at=datetime.fromisoformat(root["created_at"]),
            )

    def raw(self, channel: str, frames: slice = slice(None), crop: bool = False) -> Pixels:
        count, height, width = self.header.channels[channel].shape
        pictures = []
        with self._open() as file:
            chunks = file["channels"][channel].id
            for index in range(count)[frames]:  # as `Writer.add`, backwards, and for its reason
                try:
                    data = isal_zlib.decompress(chunks.read_direct_chunk((index, 0, 0))[1])
                except IsalError as error:  # type: ignore[misc]
                    raise OSError(f"{self.path} is damaged: {error}") from None
                planes = np.frombuffer(data, np.uint8).reshape(2, height, width)
                low, high = planes[:, *self._window(channel, crop)]
                pictures.append(high.astype(np.uint16) << 8 | low)
        return np.stack(pictures)

    def _open(self) -> h5py.File:
        source = self.path if self._image is None else io.BytesIO(self._image)
        return h5py.File(source, "r", locking=False)


@lru_cache(2)  # a viewer asks for one capture's pictures one by one
def _fetched(file: StoredFile) -> bytes:
    """Whole: h5py holds a global lock as it reads, so a slow server would stall a live capture."""
    return file.read_bytes()


def _info(channel: h5py.Dataset) -> ChannelInfo:
    plain = {key: np.asarray(channel.attrs[key]).item() for key in PLAIN_ATTRIBUTES}
    return ChannelInfo(shape=channel.shape, roi=roi_of(channel), **plain)
