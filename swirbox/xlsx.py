"""A workbook's sheets as CSV. They are read in a process of their own, with limits.

One cell in a sheet's far corner, or one long text that many cells share, takes gigabytes to read.
"""

import csv
import io
import json
import resource
import subprocess
import sys

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

MAX_MEMORY_BYTES = 512 << 20
MAX_CPU_S = 5
MAX_CHARACTERS = 8 << 20
TOO_LARGE = "the workbook is too large: copy the list's own cells to a new one"


def sheets(workbook: bytes) -> dict[str, bytes]:
    """Those that are not hidden, by name."""
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=workbook, capture_output=True)
    if done.returncode:
        raise ValueError(done.stdout.decode() or TOO_LARGE)
    return {name: text.encode() for name, text in json.loads(done.stdout).items()}


def _convert(workbook: bytes) -> dict[str, str]:
    book, texts, room = CalamineWorkbook.from_filelike(io.BytesIO(workbook)), {}, MAX_CHARACTERS
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            writer = csv.writer(file := io.StringIO())
            for row in book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False):
                room -= writer.writerow(f"{c:.15g}" if isinstance(c, float) else c for c in row)
                if room < 0:
                    raise MemoryError
            texts[sheet.name] = file.getvalue()
    return texts


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_S, MAX_CPU_S))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the list
    try:
        print(json.dumps(_convert(sys.stdin.buffer.read())))
    except CalamineError as error:
        print(f"the file cannot be read as an .xlsx workbook ({error})", end="")
        sys.exit(1)
