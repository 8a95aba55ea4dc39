"""`swirbox print`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from api.commands.common import Json, print_json


def print_(
    source: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="A capture file, or a finger's photo with the tip at the left on a dark ground.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="A .png file, or .iso for an ISO/IEC 19794-4 record.")],
    finger: Annotated[int, typer.Option(min=0, max=10, help="Its ISO position, if known.")] = 0,
    ppi: Annotated[
        float | None,
        typer.Option(min=200, max=20_000, help="A photo's pixels to an inch of finger, if known."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Extract the fingerprint at 500 ppi. One that is too poor to match is refused."""
    import h5py

    from acquisition.capturefile import CaptureFile
    from acquisition.outcomes import ADVICE
    from acquisition.recording import prints
    from acquisition.recording.prints.photo import read_photo
    from swirbox.files import write_whole

    form = out.suffix.lower()
    if form not in (".png", ".iso"):
        raise ValueError(f"{out} must end in .png or .iso")
    if out.exists() and out.samefile(source):
        raise ValueError(f"{out} is the source, which would be lost")
    if source.suffix == ".h5" or h5py.is_hdf5(source):
        if ppi:
            raise ValueError(f"{source} is a capture, whose scale is known: leave out --ppi")
        capture = CaptureFile(source)
        if not prints.shows_ridges(capture.header):
            raise ValueError(f"{source} has no finger photo that is fine enough for a print")
        found, taken_at = prints.extract(capture), capture.header.created_at
        advice = ADVICE["poor_print"]
    else:
        found = prints.from_photo(read_photo(source), ppi / 25.4 if ppi else None)
        taken_at = datetime.fromtimestamp(source.stat().st_mtime, UTC)
        advice = "Take it sharp and close, with the fingertip at the left on a dark ground."
    if not found.usable:
        raise ValueError(f"{source} is too poor to match (quality {found.quality}). {advice}")
    write_whole(out, found.png() if form == ".png" else found.iso(taken_at, finger))
    if as_json:
        print_json({"out": out, "quality": found.quality})
    else:
        print(f"Wrote {out}, of quality {found.quality}")
