"""Labelled examples from a data directory, an export, arrays or images, without the service."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import select

from acquisition.archive.exportfolder import ExportFolder, is_export
from acquisition.capturefile import CaptureFile
from acquisition.storage.files import StoredFile
from acquisition.storage.store import Store, is_store
from acquisition.storage.tables import Capture, Pai, Row, Subject
from pad.data import where as choosing
from pad.data.arrays import MAP_NAME, array_examples
from pad.data.images import image_examples, mixed_sensors
from pad.sample import Example, Sample
from swirbox.errors import some

MAX_TIED = 0.2  # of the people: a larger group that may not be parted would leave no fair split
# A store is read as it is, so these are columns that every format has.
COLUMNS: dict[type[Row], str] = {
    Capture: "id created_at origin simulated sequence calibration sha256 session_id subject_id "
    "site finger condition label pai_id species excluded quality",
    Pai: "id code donor_id",
    Subject: "id code attributes",
}

Record = Mapping[Any, Any]
Say = Callable[[str], object]

log = logging.getLogger(__name__)


def examples(path: Path | str, where: Sequence[str] = (), say: Say = log.warning) -> list[Example]:
    """The labelled captures of a data directory or an export, but for the excluded or replayed.

    Those that failed a quality check or whose consent has expired are left out, and `say` is told.
    """
    if is_export(Path(path)):
        export = ExportFolder(Path(path))
        return _captures(map(export.rows, COLUMNS), export.path, where, say)
    with Store(Path(path), read_only=True) as store, store.reading() as db:
        columns = {t: [getattr(t, name) for name in names.split()] for t, names in COLUMNS.items()}
        columns[Subject] += [Subject.consent_expires_on] if store.format > 1 else []
        queries = {table: select(*chosen) for table, chosen in columns.items()}
        queries[Capture] = (
            queries[Capture].where(Capture.label.is_not(None)).order_by(Capture.number)
        )
        rows = [db.execute(query).mappings().all() for query in queries.values()]
    return _captures(rows, store.files.path, where, say)


def open_examples(
    path: Path | str, subject: str | None = None, where: Sequence[str] = (), say: Say = log.warning
) -> list[Example]:
    """`subject` is a regular expression for the part of an image's name that names its subject."""
    path = Path(path)
    if is_store(path) or is_export(path):
        if not (captures := examples(path, where, say)):
            raise ValueError(f"{path} has no labelled captures that can be used")
        real = [capture for capture in captures if capture.origin != "simulated"]
        if not 0 < len(real) < len(captures) or "origin" in choosing.keys_in(where):
            return captures
        say(  # or the model could never decide on a real finger
            f"Left out {len(captures) - len(real)} simulated capture(s), as there are real ones. "
            "Choose with --where origin=simulated, or mix them with --where 'origin=*'."
        )
        return real
    if path.suffix.lower() == ".toml" or (path / MAP_NAME).is_file():
        return choosing.select(array_examples(path, say), where)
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
    images = choosing.select(images, where)
    if "sensor" not in choosing.keys_in(where) and (sensors := mixed_sensors(images)):
        raise ValueError(
            f"{path} holds the images of several sensors or collections: {some(sensors, 10)}. "
            f"Choose one with --where sensor={sensors[-1]}, or mix them with --where 'sensor=*'"
        )
    if unlabelled:
        say(
            f"Left out {len(unlabelled)} image(s) whose folders do not say live or fake: "
            f"{some(unlabelled)}."
        )
    return images


def _captures(
    tables: Iterable[Iterable[Record]],
    path: Callable[[str], StoredFile],
    where: Sequence[str],
    say: Say,
) -> list[Example]:
    captures, pais, subjects = tables
    instruments, people = ({row["id"]: row for row in table} for table in (pais, subjects))
    found, faults = [], {}
    for row in captures:
        if row["label"] and row["sha256"] and not row["excluded"] and row["origin"] != "replay":
            pai = instruments.get(row["pai_id"], {})
            owners = [people[key] for key in (pai.get("donor_id"), row["subject_id"]) if key]
            found.append(_example(row, pai, owners, path(row["id"])))
            if any((one.get("consent_expires_on") or date.max) < date.today() for one in owners):
                faults[row["id"]] = "whose subject's or donor's consent has expired"
            elif row["quality"]:
                faults[row["id"]] = f"that failed a quality check ({', '.join(row['quality'])})"
    found = choosing.select(found, where) if found else []
    for fault, count in Counter(faults[e.id] for e in found if e.id in faults).items():
        named = [example.id for example in found if faults.get(example.id) == fault]
        say(f"Left out {count} capture(s) {fault}: {some(named, 3)}.")
    return _tied([example for example in found if example.id not in faults])


def _example(row: Record, pai: Record, owners: Sequence[Record], path: StoredFile) -> Example:
    """An attack shows its donor's print, so it goes wherever the donor does: the first owner."""
    return Example(
        id=row["id"],
        subject=owners[0]["id"],
        species=row["species"],
        origin="simulated" if row["simulated"] else row["origin"],
        load=partial(_load, path),
        stamp=row["id"],  # a model knows it again at any site, and under any label
        vetted=True,
        person=owners[0]["id"],
        presenter=owners[-1]["id"],
        finger=row["finger"],
        session=row["session_id"],
        site=row["site"],
        instrument=pai.get("code"),
        attributes=owners[-1]["attributes"],
        details={
            "subject": [owner["code"] for owner in owners],
            "date": row["created_at"].date().isoformat(),
            "calibration": row["calibration"] or "none",
            **{name: row[name] for name in ("condition", "sequence")},
        },
    )


def _tied(found: Sequence[Example]) -> list[Example]:
    """A presenter whose own finger is in the data joins the donor, while groups stay small."""
    pairs = {(example.subject, example.presenter or example.subject) for example in found}
    bona_fide = {example.subject for example in found if example.bona_fide}
    groups = {person: {person} for pair in pairs for person in pair}
    for donor, presenter in sorted(pairs):
        tied = groups[donor] | groups[presenter]
        if presenter in bona_fide and len(tied) <= MAX_TIED * len(groups):
            groups |= dict.fromkeys(tied, tied)
    names = {person: min(group) for person, group in groups.items()}

    def renamed(example: Example) -> Example:
        subject, presenter = names[example.subject], names[example.presenter or example.subject]
        return replace(
            example, subject=subject, presenter=presenter if presenter != subject else None
        )

    return list(map(renamed, found))


def _load(path: StoredFile) -> Sample:
    return CaptureFile(path).sample()
