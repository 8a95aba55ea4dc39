"""Writing a capture file while its frames arrive, so that little is left to do at the end."""

import io
import json
import os
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from isal import isal_zlib

from acquisition.capturefile import FORMAT_VERSION, PLAIN_ATTRIBUTES
from acquisition.recording.calibration import numbers_of
from acquisition.recording.header import ChannelInfo, Header
from devices.camera import Frame
from devices.sequence import Slot

SYNC_EVERY_BYTES = 2 << 20
ROOM = 1.01  # for a frame to come, as a multiple of its channel's largest so far
STAMPS = {"frame_ids": "<i8", "timestamps_us": "<f8"}


class Writer:
    """Compresses each frame and sends it to the disk as it comes.

    Half way through, it sets room aside for the other frames. That fixes the file's size and
    HDF5's tables, so the first `settled` bytes can be hashed and uploaded. They change only if a
    frame outgrows its room, which HDF5 then finds elsewhere.
    """

    def __init__(self, path: Path, header: Header, sync: bool = True) -> None:
        self.settled = 0
        self._sync = sync
        self._header = header
        self._disk = _Disk(path, "r+")
        self._file = h5py.File(self._disk, "w", meta_block_size=1)  # no gaps for later tables
        self._channels: dict[str, h5py.Dataset] = {}
        self._stamps: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._syncer = ThreadPoolExecutor(1, "sync")
        self._syncs: list[Future[None]] = []
        self._unsynced = 0
        self._missing = {(n, i) for n, c in header.channels.items() for i in range(c.shape[0])}
        self._half = len(self._missing) // 2
        self._largest: dict[str, int] = defaultdict(int)
        self._rooms: dict[tuple[str, int], h5py.h5d.StoreInfo] = {}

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
        self._largest[slot.channel] = max(self._largest[slot.channel], len(chunk))
        if room := self._rooms.pop((slot.channel, slot.index), None):
            chunk = chunk.ljust(room.size, b"\0")  # inflating stops at the stream's own end
        channel, stamps = self._channels[slot.channel], self._stamps[slot.channel]
        channel.id.write_direct_chunk((slot.index, 0, 0), chunk)
        self._missing.remove((slot.channel, slot.index))
        stamps.append((frame.id, frame.timestamp_us))
        if len(stamps) == len(channel):
            _stamp(channel, stamps)
        if not self._rooms and 0 < len(self._missing) <= self._half:
            self._reserve()
        self._disk.raise_failure()
        self.settled = min((room.byte_offset for room in self._rooms.values()), default=0)
        self._unsynced += len(chunk)
        if self._sync and self._unsynced > SYNC_EVERY_BYTES:
            self._syncs.append(self._syncer.submit(os.fdatasync, self._disk.fileno()))
            self._unsynced = 0

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._disk, self._syncer:
            self._file.close()
        if not failure:
            self._disk.raise_failure()
            for sync in self._syncs:
                sync.result()  # Linux reports a failed write-back once only

    def _reserve(self) -> None:
        unfinished = {name for name, _ in self._missing}
        if not unfinished <= self._largest.keys():
            return
        for name, index in sorted(self._missing):
            chunks, place = self._channels[name].id, (index, 0, 0)
            chunks.write_direct_chunk(place, bytes(round(ROOM * self._largest[name])))
            self._rooms[name, index] = chunks.get_chunk_info_by_coord(place)
        for name in sorted(unfinished):  # last in the file, as they are known last
            _stamp(self._channels[name], [(0, 0)] * len(self._channels[name]))
        self._file.flush()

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
        return channel


def _stamp(channel: h5py.Dataset, stamps: list[tuple[int, float]]) -> None:
    for (name, kind), values in zip(STAMPS.items(), zip(*stamps, strict=True), strict=True):
        channel.attrs.modify(name, np.array(values, kind))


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
