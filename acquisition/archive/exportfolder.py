"""An export's folder: what it holds, and how it is read without trusting it."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from acquisition.archive.exportformat import TABLES, VERSION, Manifest
from acquisition.storage.files import ERASURE_KEYS, StoredFile, capture_name, crc32
from acquisition.storage.tables import Capture, Erasure, Row, Score
from swirbox.errors import Refusal
from swirbox.strict import faults

MANIFEST = "manifest.json"
SUMS = "SHA256SUMS"
MAX_LINE_BYTES = 16 << 20
ID = "[0-9a-f]{32}"
MEMBER = (
    rf"captures/[0-9a-f]{{2}}/{ID}\.h5|models/[0-9a-f]+\.model|tables/\w+\.jsonl"
    rf"|{ERASURE_KEYS}/{ID}|{MANIFEST}"
)

Record = dict[str, Any]


class BadExport(Refusal):
    def __init__(self, folder: Path, why: str) -> None:
        super().__init__("bad_export", f"{folder} is not a whole export: {why}")


def is_export(folder: Path) -> bool:
    """Whole or not."""
    return any((folder / table_name(table)).is_file() for table in TABLES)


def read_manifest(folder: Path) -> Manifest:
    try:
        with (folder / MANIFEST).open("rb") as file:
            fields = TypeAdapter(Record).validate_json(file.read(MAX_LINE_BYTES))
        if isinstance(version := fields.get("format_version"), int) and version > VERSION:
            said = f"{folder} has export format {version}, from a newer swirbox"
            raise Refusal("newer_format", f"{said}; this one reads up to {VERSION}")
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise BadExport(folder, f"{MANIFEST}: {faults(error.errors())}") from None


def table_name(table: type[Row]) -> str:
    return f"tables/{table.__tablename__}.jsonl"


def copy(source: StoredFile, target: Path, each: Callable[[bytes], object] = len) -> int:
    """Gives the CRC-32 of what was written, which is private and not yet synced."""
    with open(target, "wb", opener=private) as file:
        return crc32(source, lambda block: (file.write(block), each(block)))


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class ExportFolder:
    """Opening it checks everything but the contents of its capture and model files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        present = set(self._files(self.folder))
        for name in SUMS, MANIFEST:
            if name not in present:
                raise BadExport(folder, f"it has no {name}. Was it interrupted?")
        self.manifest = read_manifest(folder)
        self.sums = dict(self._listed())
        for name in self.sums.keys() - present:
            raise BadExport(folder, f"{name} is missing")
        self.verify(MANIFEST)
        for table in TABLES:
            self.verify(table_name(table))

    def verify(self, name: str, copy_to: Path | None = None) -> int:
        """Gives its CRC-32."""
        if name not in self.sums:
            raise BadExport(self.folder, f"{SUMS} does not list {name}")
        path, digest = self.folder / name, hashlib.sha256()
        crc = copy(path, copy_to, digest.update) if copy_to else crc32(path, digest.update)
        if digest.hexdigest() != self.sums[name]:
            raise BadExport(self.folder, f"{name} does not match its checksum")
        return crc

    def path(self, capture_id: str) -> Path:
        return self.folder / capture_name(capture_id)

    def count(self, table: type[Row]) -> int:
        return sum(1 for _ in self._lines(table_name(table)))

    def rows(self, table: type[Row]) -> Iterator[Record]:
        name = table_name(table)
        for number, line in enumerate(self._lines(name), 1):
            try:
                row = vars(TABLES[table].model_validate_json(line))
            except ValidationError as error:
                raise BadExport(self.folder, f"{name}:{number}: {faults(error.errors())}") from None
            if table is Erasure:
                row["report"] = row["report"].model_dump(mode="json")
            if table is Capture and row["sha256"]:
                file = capture_name(row["id"])
                if row["id"] in self.manifest.damaged:
                    row |= {"sha256": None, "crc32": None, "size_bytes": 0}
                elif self.sums.get(file) != row["sha256"]:
                    raise BadExport(self.folder, f"{SUMS} and {name} disagree about {file}")
            yield row

    def captures(self) -> list[Capture]:
        """Those with frames, as rows that belong to no store."""
        scores = defaultdict(list)
        for row in self.rows(Score):
            scores[row["capture_id"]].append(Score(**row))
        return [Capture(**r, scores=scores[r["id"]]) for r in self.rows(Capture) if r["sha256"]]

    def _files(self, folder: Path | str) -> Iterator[str]:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.path.removeprefix(f"{self.folder}/")
                if entry.is_file(follow_symlinks=False):
                    yield name
                elif not entry.is_dir(follow_symlinks=False):
                    raise BadExport(self.folder, f"{name} is a link or a special file")
                elif name.count("/") < 2:  # nothing that can be listed lies deeper
                    yield from self._files(entry.path)

    def _listed(self) -> Iterator[tuple[str, str]]:
        for number, line in enumerate(self._lines(SUMS), 1):
            text = line.decode(errors="replace").strip()
            if not (match := re.fullmatch(rf"([0-9a-f]{{64}}) [ *]({MEMBER})", text)):
                why = f"{SUMS}:{number} is not the checksum of a file that an export can hold"
                raise BadExport(self.folder, why)
            yield match[2], match[1]

    def _lines(self, name: str) -> Iterator[bytes]:
        with (self.folder / name).open("rb") as file:
            yield from iter(lambda: file.readline(MAX_LINE_BYTES), b"")


def line_of(row: Record) -> bytes:
    return json.dumps(row, default=lambda day: day.isoformat()).encode() + b"\n"
