"""Sending a capture's file to the bucket in parts, while its frames still arrive."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isal import isal_zlib

from acquisition.storage.bucket import Bucket

PART_BYTES = 5 << 20  # the least that S3 takes, but for the last part
WATCH_EVERY_S = 0.01


class GrowingUpload:
    """The first part goes at the end, as HDF5 writes its metadata there when it closes the file."""

    def __init__(self, bucket: Bucket, key: str, path: Path, announce: Callable[[], None]) -> None:
        self._bucket = bucket
        self._key = key
        self._file = path.open("rb")
        self._upload = ""  # none, while the file is too small for parts
        self._sent: dict[int, tuple[int, str]] = {}  # each part's CRC and tag
        self._grown = threading.Event()
        self._threads = ThreadPoolExecutor(3, "upload")
        self._following = self._threads.submit(self._follow, announce)

    def finish(self) -> None:
        self._grown.set()
        first = self._threads.submit(self._send, 0) if self._upload else None
        self._following.result()
        if not self._upload:
            return self._bucket.put(self._key, self._file.read())
        rest = self._threads.map(self._send, range(1, -(-self._size() // PART_BYTES)))
        tags = [first.result() if first else self._send(0), *rest]
        self._bucket.join_parts(self._key, self._upload, tags)

    def close(self) -> None:
        self._grown.set()
        self._threads.shutdown(cancel_futures=True)
        self._file.close()

    def _follow(self, announce: Callable[[], None]) -> None:
        announce()
        index = 1
        while not self._grown.wait(WATCH_EVERY_S):
            if not self._upload and self._size() > PART_BYTES:
                self._upload = self._bucket.begin_parts(self._key)
            if self._upload and self._size() >= (index + 1) * PART_BYTES:
                self._send(index)
                index += 1

    def _send(self, index: int) -> str:
        """Unless it has gone already, and is still the same."""
        data = os.pread(self._file.fileno(), PART_BYTES, index * PART_BYTES)
        crc = isal_zlib.crc32(data)
        if index not in self._sent or self._sent[index][0] != crc:
            self._sent[index] = crc, self._bucket.put_part(self._key, self._upload, index + 1, data)
        return self._sent[index][1]

    def _size(self) -> int:
        return os.fstat(self._file.fileno()).st_size
