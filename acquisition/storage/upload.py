"""Sending a capture's file to the bucket in parts, while its frames still arrive."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isal import isal_zlib

from acquisition.storage.bucket import Bucket
from acquisition.storage.files import Settled

PART_BYTES = 5 << 20  # the least that S3 takes, but for the last part
LAST_BYTES = 1 << 20  # the last frames, which arrive while the part before them is sent
WATCH_EVERY_S = 0.01


class GrowingUpload:
    """Each part goes as soon as it has settled, and again at the end if it changed after all."""

    def __init__(
        self, bucket: Bucket, key: str, path: Path, settled: Settled, announce: Callable[[], None]
    ) -> None:
        self._bucket = bucket
        self._key = key
        self._file = path.open("rb")
        self._upload = ""
        self._starts: list[int] = []  # of the parts
        self._sent: dict[int, tuple[int, str]] = {}  # each part's CRC and tag
        self._grown = threading.Event()
        self._threads = ThreadPoolExecutor(3, "upload")
        self._following = self._threads.submit(self._follow, settled, announce)

    def finish(self) -> None:
        self._grown.set()
        if not self._starts:  # too small for parts, or written too quickly
            self._following.result()
            self._divide()
        if not self._starts:
            return self._bucket.put(self._key, self._file.read())
        last = self._threads.submit(self._send, len(self._starts) - 1)
        self._following.result()
        tags = [*self._threads.map(self._send, range(len(self._starts) - 1)), last.result()]
        self._bucket.join_parts(self._key, self._upload, tags)

    def close(self) -> None:
        self._grown.set()
        self._threads.shutdown(cancel_futures=True)
        self._file.close()

    def _follow(self, settled: Settled, announce: Callable[[], None]) -> None:
        announce()
        index = 0
        while not self._grown.wait(WATCH_EVERY_S):
            if reached := settled():
                self._divide()
                if any(end <= reached for end in self._starts[index + 1 :]):
                    self._send(index)
                    index += 1

    def _divide(self) -> None:
        early = self._size() - LAST_BYTES
        if not self._starts and (count := early // PART_BYTES) > 0:
            self._upload = self._bucket.begin_parts(self._key)
            self._starts = [early * index // count for index in range(count + 1)]

    def _send(self, index: int) -> str:
        """Unless it has gone already, and is still the same."""
        start, end = [*self._starts, self._size()][index : index + 2]
        data = os.pread(self._file.fileno(), end - start, start)
        crc = isal_zlib.crc32(data)
        if index not in self._sent or self._sent[index][0] != crc:
            self._sent[index] = crc, self._bucket.put_part(self._key, self._upload, index + 1, data)
        return self._sent[index][1]

    def _size(self) -> int:
        return os.fstat(self._file.fileno()).st_size
