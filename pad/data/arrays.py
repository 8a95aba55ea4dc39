"""Other boxes' data: one NumPy array, a channel map and a label table."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from pad.data.where import key_of
from pad.sample import Example, Image, NoAnswer, Sample
from swirbox.errors import some
from swirbox.strict import Strict
from swirbox.tables import read_table

MAP_NAME = "arrays.toml"


class Span(Strict):
    first: NonNegativeInt
    count: PositiveInt = 1


class Columns(Strict):
    subject: str = "subject"
    species: str = "species"
    finger: str = "finger"  # the rest may be missing
    session: str = "session"
    site: str = "site"
    instrument: str = "instrument"


class ChannelMap(Strict):
    data: Path = Path("data.npy")  # (samples, planes, height, width)
    labels: Path = Path("labels.csv")  # a row for each sample, in the same order
    channels: dict[str, Span]
    full_scale: PositiveFloat = 1
    columns: Columns = Columns()
    bona_fide: str = "bona_fide"  # what the species column says of a real finger
    species: dict[str, str] = Field({})  # the table's names for species, and ours
    origin: Literal["imported", "simulated"] = "imported"

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        if not self.channels:
            raise ValueError("it names no channel")
        spans = sorted(self.channels.items(), key=lambda item: item[1].first)
        for (name, span), (later, following) in pairwise(spans):
            if span.first + span.count > following.first:
                raise ValueError(f"{name} and {later} share plane {following.first}")
        return self


def array_examples(path: Path, say: Callable[[str], object] = len) -> list[Example]:
    """`path` is a channel map, or the folder that holds one as arrays.toml."""
    path = (path / MAP_NAME if path.is_dir() else path).resolve()
    layout = ChannelMap.read(path)
    data, table = path.parent / layout.data, path.parent / layout.labels
    samples, planes = _open(data).shape[:2]
    for name, span in layout.channels.items():
        if span.first + span.count > planes:
            raise ValueError(f"{path}: {name} runs past the {planes} planes of {data.name}")
    content = table.read_bytes()
    try:
        labels = list(_labels(content, layout))
    except ValueError as error:
        raise ValueError(f"{table}: {error}") from None
    if len(labels) != samples:
        raise ValueError(f"{table} has {len(labels)} rows, and {data.name} {samples} samples")
    if twice := [name for name, count in Counter(row["id"] for row in labels).items() if count > 1]:
        raise ValueError(f"{table}: two rows have the id {twice[0]!r}")
    unmapped = Counter(row["species"] for row in labels if row["species"])
    if layout.species and (names := sorted(unmapped.keys() - set(layout.species.values()))):
        say(
            f"[species] in {path.name} does not map {len(names)} of the {len(unmapped)} species, "
            f"with {sum(map(unmapped.__getitem__, names))} attacks: {some(names, 100)}."
        )
    stamp = f"{data.stat().st_mtime_ns}/{layout.channels}/{layout.full_scale}"
    return [
        Example(
            **row,
            person=f"{table}/{row['subject']}",
            origin=layout.origin,
            load=partial(_sample, data, layout, index),
            stamp=f"{index}/{stamp}",
        )
        for index, row in enumerate(labels)
    ]


def _labels(content: bytes, layout: ChannelMap) -> Iterator[dict[str, Any]]:
    """Each row as an example's fields. The columns that the map does not name are attributes."""
    headings = {name: key_of(heading) for name, heading in layout.columns}
    renamed = {theirs.lower(): ours for theirs, ours in layout.species.items()}
    bona_fide = key_of(layout.bona_fide).replace("_", "")
    table = read_table(content, [headings["subject"], headings["species"]])
    for index, (line, row) in enumerate(table.rows()):
        own = {name: row.get(heading) or None for name, heading in headings.items()}
        subject, species, finger = (
            row.get(headings[k], "").lower() for k in ("subject", "species", "finger")
        )
        if not subject:
            raise ValueError(f"line {line} has no subject")
        is_bona_fide = key_of(species).replace("_", "") == bona_fide
        if not (species or is_bona_fide):
            raise ValueError(f"line {line} has no species; a real finger's is {layout.bona_fide}")
        yield own | {
            "id": row.get("id") or f"{layout.data.stem}/{index:06}",
            "subject": subject,
            "species": None if is_bona_fide else renamed.get(species, species),
            "finger": int(finger) if finger.isdecimal() else None,
            "attributes": {
                k: text for k, text in row.items() if k not in {"id", *headings.values()}
            },
            # Under the table's own headings too, by which its partition files go.
            "details": {
                heading: row[heading]
                for heading in headings.values()
                if heading in row and heading != "species"
            },
        }


def _open(data: Path) -> np.memmap[Any, Any]:
    """Mapped afresh for each read, so that memory does not fill with the file's pages."""
    try:
        array = np.lib.format.open_memmap(data, "r")
    except ValueError as error:
        raise ValueError(f"{data} is not a whole .npy file of numbers: {error}") from None
    if array.ndim != 4 or array.dtype.kind not in "fiu" or not array.size:
        raise ValueError(
            f"{data} holds {array.dtype} of shape {array.shape}, "
            "not numbers of shape (samples, planes, height, width)"
        )
    return array


def _sample(data: Path, layout: ChannelMap, index: int) -> Sample:
    def read(channel: str, count: int) -> Image:
        first = layout.channels[channel].first
        frames = np.array(_open(data)[index, first : first + count], np.float32)
        frames /= layout.full_scale
        if not np.isfinite(frames).all():
            raise NoAnswer(f"{channel} has pixels that are not numbers")
        if frames.max() > 1:
            raise ValueError(
                f"{data}: sample {index} has {frames.max() * layout.full_scale:g} in {channel}, "
                f"above the channel map's full_scale of {layout.full_scale:g}"
            )
        return frames.clip(min=0)  # as after subtracting a dark frame

    return Sample({name: span.count for name, span in layout.channels.items()}, read)
