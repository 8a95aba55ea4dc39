"""A growing file's checksums, most of them worked out before it ends."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isal import isal_zlib

from acquisition.storage.files import BLOCK_BYTES


class GrowingChecksums:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._sha256, self._crc32, self._read = hashlib.sha256(), 0, 0

    def advance(self, end: int) -> None:
        for block in self._blocks(self._read, end):
            self._sha256.update(block)
            self._crc32 = isal_zlib.crc32(block, self._crc32)
            self._read += len(block)

    def finish(self) -> dict[str, Any]:
        """Starts again if what it has read was changed after all, which a CRC shows quickly."""
        crc = 0
        for block in self._blocks(0, self._read):
            crc = isal_zlib.crc32(block, crc)
        sums = self if crc == self._crc32 else GrowingChecksums(self._path)
        sums.advance(self._path.stat().st_size)
        return {"sha256": sums._sha256.hexdigest(), "crc32": sums._crc32}

    def _blocks(self, start: int, end: int) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            file.seek(start)
            for at in range(start, end, BLOCK_BYTES):
                yield file.read(min(BLOCK_BYTES, end - at))
