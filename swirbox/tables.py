"""CSV as spreadsheets save it, and cells that a spreadsheet will not run as formulas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
MAX_CELLS = 256  # in the header, to whose width every row is filled up
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # by heading, in lower case with underscores; cells as saved
    lines: Sequence[int]  # of each row, as a spreadsheet numbers them

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line number, and its text by heading."""
        for line, *cells in zip(self.lines, *self.columns.values(), strict=True):
            yield line, dict(zip(self.columns, map(cell_text, cells), strict=True))


class NoHeader(ValueError):
    def __init__(self, required: Collection[str]) -> None:
        super().__init__(f"found no header line with the columns {', '.join(required)}")


def read_table(data: bytes, required: Collection[str], max_rows: int | None = None) -> Table:
    """The table under the first line that has all the `required` headings."""
    try:
        file = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")
        # The separator that finds the header first, and then that which gives it most cells.
        found = [(header, s) for s in SEPARATORS if (header := _header(file, s, required))]
        if not found:
            raise NoHeader(required)
        (line, headings), separator = min(found, key=lambda one: (one[0][0], -len(one[0][1])))
        _header(file, separator, required)
        return _read_rows(file, line, separator, headings, max_rows)
    except UnicodeDecodeError as error:
        raise ValueError(f"the file is not UTF-8 text ({error}); save it as CSV UTF-8") from error
    except csv.Error as error:
        raise ValueError(f"the file is not CSV: {error}") from error


def heading(cell: str) -> str:
    """`Age band` and `age-band` are both `age_band`."""
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _header(
    file: TextIO, separator: str, required: Collection[str]
) -> tuple[int, list[str]] | None:
    """Its line and its headings. The file is left just after it."""
    file.seek(0)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    for line, cells in enumerate(islice(reader, MAX_TITLE_LINES + 1), 1):
        if len(cells) > MAX_CELLS:
            raise ValueError(
                f"line {line} has {len(cells)} cells, and a table may have {MAX_CELLS} columns; "
                "delete those that are not in use"
            )
        headings = list(map(heading, cells))
        if set(required) <= set(headings):
            return line, headings
    return None


def _read_rows(
    file: TextIO, header: int, separator: str, headings: list[str], max_rows: int | None
) -> Table:
    if twice := {name for name, n in Counter(headings).items() if name and n > 1}:
        raise ValueError(f"line {header}: there are two columns named {min(twice)}")
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    # One flat list, as a million lists would keep the garbage collector busy.
    cells: list[str] = []
    lines: list[int] = []
    width = len(headings)
    for line, row in enumerate(reader, header + 1):
        if "".join(row).strip():
            if len(lines) == max_rows:
                raise ValueError(f"the table may have {max_rows} rows")
            cells += row if len(row) == width else _fitted(row, width, line)
            lines.append(line)
    return Table({name: cells[at::width] for at, name in enumerate(headings) if name}, lines)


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
