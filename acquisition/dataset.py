"""Labelled examples from a data directory, an export, arrays or images, without the service."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import select

from acquisition.archive.exportfolder import ExportFolder, columns, is_export
from acquisition.capturefile import CaptureFile
from acquisition.storage.files import StoredFile
from acquisition.storage.store import Store, is_store
from acquisition.storage.tables import Capture, Pai
from pad.data.arrays import MAP_NAME, array_examples
from pad.data.images import image_examples
from pad.sample import Example, Sample
from swirbox.errors import some

MAX_TIED = 0.2  # of the people: a larger group that may not be parted would leave no fair split

Record = Mapping[Any, Any]


def is_dataset(path: Path) -> bool:
    return is_store(path) or is_export(path)


def examples(path: Path | str) -> list[Example]:
    """Not the unlabelled, the excluded or the replayed."""
    if is_export(Path(path)):
        export = ExportFolder(Path(path))
        return _examples(export.rows(Capture), export.rows(Pai), export.path)
    with Store(Path(path)) as store, store.reading() as db:
        captures = db.execute(select(*columns(Capture)).order_by(Capture.number)).mappings()
        return _examples(captures, db.execute(select(*columns(Pai))).mappings(), store.files.path)


def _examples(
    captures: Iterable[Record], pais: Iterable[Record], path: Callable[[str], StoredFile]
) -> list[Example]:
    rows = [
        row
        for row in captures
        if row["label"] and row["sha256"] and not row["excluded"] and row["origin"] != "replay"
    ]
    subjects = _subjects(rows, {pai["id"]: pai["donor_id"] for pai in pais})
    return [
        Example(
            id=row["id"],
            subject=subject,
            species=row["species"],
            origin="simulated" if row["simulated"] else row["origin"],
            load=partial(_load, path(row["id"])),
            stamp=row["id"],  # a model knows it again at any site, and under any label
            vetted=True,
        )
        for row, subject in zip(rows, subjects, strict=True)
    ]


def _subjects(rows: Sequence[Record], donors: Mapping[str, str | None]) -> list[str]:
    """An attack shows its donor's print, so it goes wherever the donor does.

    A presenter whose own finger is in the data is tied to the donor too, while groups stay small.
    """
    pairs = [(donors.get(row["pai_id"]) or row["subject_id"], row["subject_id"]) for row in rows]
    bona_fide = {row["subject_id"] for row in rows if row["label"] == "bona_fide"}
    groups = {person: {person} for pair in pairs for person in pair}
    for donor, presenter in sorted(set(pairs)):
        tied = groups[donor] | groups[presenter]
        if presenter in bona_fide and len(tied) <= MAX_TIED * len(groups):
            groups |= dict.fromkeys(tied, tied)
    names = {person: min(group) for person, group in groups.items()}
    return [names[donor] for donor, _ in pairs]


def _load(path: StoredFile) -> Sample:
    return CaptureFile(path).sample()


def open_examples(path: Path, subject: str | None = None) -> Sequence[Example]:
    """`subject` is a regular expression for the part of an image's name that names its subject."""
    if is_dataset(path):
        if not (captures := examples(path)):
            raise ValueError(f"{path} has no labelled captures")
        return captures
    if path.suffix.lower() == ".toml" or (path / MAP_NAME).is_file():
        return array_examples(path)
    if not path.is_dir():
        raise ValueError(
            f"{path} is not a data directory, an export, a channel map or a folder of images"
        )
    images, unlabelled = image_examples(path.absolute(), subject)
    if not images:
        raise ValueError(
            f"{path} is no data directory, and has no PNG, BMP, TIFF or JPEG images in folders "
            "named Live, Alive or Real and Fake or Spoof"
        )
    if unlabelled:
        print(
            f"Left out {len(unlabelled)} image(s) whose folders do not say live or fake: "
            f"{some(unlabelled)}.",
            file=sys.stderr,
        )
    return images
