"""CSV as spreadsheets save it, and cells that a spreadsheet will not run as formulas."""

import csv
import io
import re
import sys
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from operator import itemgetter

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
BATCH = 256  # rows at a time: too few to wake the garbage collector or leave the cache
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # by heading, in lower case with underscores; cells as saved
    lines: Sequence[int]  # of each row, as a spreadsheet numbers them

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line number, and its text by heading."""
        for line, *cells in zip(self.lines, *self.columns.values(), strict=True):
            yield line, dict(zip(self.columns, map(cell_text, cells), strict=True))


def read_table(data: bytes, required: Collection[str]) -> Table:
    """The table under the first line that has all the `required` headings."""
    try:
        file = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")
        line, separator, headings = _find_header(file, required)
        return _read_rows(file, line, separator, headings)
    except UnicodeDecodeError as error:
        raise ValueError(f"the file is not UTF-8 text ({error}); save it as CSV UTF-8") from error
    except csv.Error as error:
        raise ValueError(f"the file is not CSV: {error}") from error


def _find_header(file: Iterable[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    for line, text in enumerate(islice(file, MAX_TITLE_LINES + 1), 1):
        for separator in sorted(SEPARATORS, key=text.count, reverse=True):
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            headings = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
            if set(required) <= set(headings):
                if twice := {name for name, n in Counter(headings).items() if name and n > 1}:
                    raise ValueError(f"line {line}: there are two columns named {min(twice)}")
                return line, separator, headings
    raise ValueError(f"found no header line with the columns {', '.join(required)}")


def _read_rows(file: Iterable[str], header: int, separator: str, headings: list[str]) -> Table:
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    columns: list[list[str]] = [[] for _ in headings]
    lines = array("L")
    width, counter = len(headings), count(header + 1)
    while rows := list(islice(reader, BATCH)):
        numbers = list(islice(counter, len(rows)))
        if set(map(len, rows)) != {width} or not all(map(str.strip, map(itemgetter(0), rows))):
            kept = {n: row for n, row in zip(numbers, rows, strict=True) if "".join(row).strip()}
            numbers, rows = list(kept), [_fitted(row, width, n) for n, row in kept.items()]
        lines.extend(numbers)
        for column, cells in zip(columns, zip(*rows, strict=True), strict=False):
            if len(set(cells[:32])) < 16:  # a column of categories: keep one string of each
                cells = tuple(map(sys.intern, cells))
            column += cells
    return Table(
        {name: cells for name, cells in zip(headings, columns, strict=True) if name}, lines
    )


def _fitted(row: list[str], width: int, line: int) -> list[str]:
    if "".join(row[width:]).strip():
        raise ValueError(
            f"line {line} has {len(row)} cells and the header has {width}; "
            "put quotes around a cell that holds the separator"
        )
    return (row + [""] * width)[:width]


def cell_text(cell: str) -> str:
    """What a cell says, without padding or the guard that `safe_cell` adds."""
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def safe_cell(text: str) -> str:
    """Text that a spreadsheet shows as text."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(headings)
    writer.writerows([safe_cell(c) if isinstance(c, str) else c for c in row] for row in rows)
    return file.getvalue().encode()
