"""Labelled scores, and the score file of Idiap's bob.pad."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import indexOf
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pad.sample import Example
from swirbox.tables import Table, cell_text, read_table, write_table

COLUMNS = ("claimed_id", "test_label", "is_bonafide", "attack_type", "score", "fitted_on")
UNNAMED_SPECIES = "attack"
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_NOTHING = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-"}


@dataclass(frozen=True)
class Scores:
    subjects: Sequence[str]
    ids: Sequence[str]
    species: Sequence[str]  # empty for bona fide
    values: NDArray[np.float64]  # nan for no answer
    fitted_on: Sequence[bool] = ()  # whether the model was, if it was on any

    @classmethod
    def of(cls, examples: Sequence[Example], values: Iterable[float]) -> Self:
        return cls(
            [example.subject for example in examples],
            [example.id for example in examples],
            [example.species or "" for example in examples],
            np.fromiter(values, np.float64),
        )

    def by_class(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The bona fide scores and the attacks', without the non-responses."""
        attack = np.fromiter(map(bool, self.species), bool)
        answered = ~np.isnan(self.values)
        return self.values[answered & ~attack], self.values[answered & attack]

    def fair(self) -> tuple[Self, list[str]]:
        """Without those that the model was fitted on, if that leaves both classes; and a note."""
        if not (count := sum(self.fitted_on)):
            return self, []
        new = np.logical_not(self.fitted_on)
        columns = self.subjects, self.ids, self.species
        subjects, ids, species = (list(compress(column, new)) for column in columns)
        rest = type(self)(subjects, ids, species, self.values[new])
        note = f"The model was fitted on {count} of these examples"
        if not all(map(len, rest.by_class())):
            return self, [f"{note}, so error rates on them are too hopeful."]
        return rest, [f"{note}, so they are in no error rate."]

    def to_csv(self) -> bytes:
        bona_fide = [not species for species in self.species]
        columns = [self.subjects, self.ids, bona_fide, self.species, self.values.tolist()]
        columns += [self.fitted_on] * any(self.fitted_on)
        return write_table(COLUMNS[: len(columns)], zip(*columns, strict=True))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            table = read_table(path.read_bytes(), ["is_bonafide", "score"])
            if not table.lines:
                raise ValueError("there are no scores under the header")
            unnamed = [""] * len(table.lines)
            return cls(
                _texts(table.columns.get("claimed_id", unnamed)),
                _texts(table.columns.get("test_label", unnamed)),
                _species(table, table.columns.get("attack_type", unnamed)),
                _values(table),
                [_TRUTH.get(c.strip().lower(), False) for c in table.columns.get("fitted_on", [])],
            )
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error


def _texts(cells: list[str]) -> list[str]:
    return list(map(cell_text if "'" in "".join(cells) else str.strip, cells))


def _parsed(table: Table, parse: Callable[..., Any], *columns: list[str]) -> list[Any]:
    """Each distinct row of these columns is parsed once, and a fault is told by its line."""
    known = dict.fromkeys(zip(*columns, strict=True))
    for cells in known:
        try:
            known[cells] = parse(*cells)
        except ValueError as error:
            line = table.lines[indexOf(zip(*columns, strict=True), cells)]
            raise ValueError(f"line {line}: {error}") from None
    return list(map(known.__getitem__, zip(*columns, strict=True)))


def _species(table: Table, attack_types: list[str]) -> list[str]:
    def key(name: str) -> str:  # "Latex." and "latex" are one species
        return unicodedata.normalize("NFKC", name).casefold().rstrip(".")

    spellings = {key(name): name for name in sorted(map(cell_text, set(attack_types)))}

    def parse(truth: str, name: str) -> str:
        name = key(cell_text(name))
        if (bona_fide := _TRUTH.get(truth.strip().lower())) is None:
            raise ValueError(f"is_bonafide is {truth!r}; write True or False")
        if name in _NOTHING:
            return "" if bona_fide else UNNAMED_SPECIES
        if bona_fide:
            raise ValueError(f"a bona fide row has the attack_type {name!r}; correct one of them")
        return spellings[name]

    return _parsed(table, parse, table.columns["is_bonafide"], attack_types)


def _values(table: Table) -> NDArray[np.float64]:
    cells = table.columns["score"]
    joined = "\0".join(cells)
    if "," in joined:
        _check_decimal_comma(table, cells, joined)
        cells = joined.replace(",", ".").split("\0")
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
        if not np.isinf(values).any():
            return values
    except ValueError:
        pass  # an empty cell, or a fault to be named
    return np.array(_parsed(table, _score, cells))


def _check_decimal_comma(table: Table, cells: list[str], joined: str) -> None:
    grouped = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")
    if "." in joined or all(grouped.fullmatch(cell) for cell in cells if "," in cell):
        row = next(row for row, cell in enumerate(cells) if "," in cell)
        raise ValueError(
            f"line {table.lines[row]}: the comma in {cells[row]!r} may mark decimals or thousands; "
            "write every score with a decimal point and no grouping"
        )


def _score(cell: str) -> float:
    text = cell_text(cell).replace("\N{MINUS SIGN}", "-")
    if text.lower() in _NOTHING:
        return math.nan
    try:
        if math.isfinite(score := float(text)):
            return score
    except ValueError:
        pass
    raise ValueError(f"the score {cell!r} is not a finite number; write nan for no answer")
