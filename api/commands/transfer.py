"""`swirbox export`, `swirbox import` and `swirbox replay`."""

import getpass
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from api.commands.common import Config, DataDir, Json, print_json, store_of, track

if TYPE_CHECKING:
    from acquisition.archive.selection import Contents

Sessions = Annotated[
    list[str] | None,
    typer.Option("--session", metavar="ID", help="Only this session. Repeat it for more."),
]


def export(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    sessions: Sessions = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A filter of GET /captures, such as site=north."),
    ] = None,
    share: Annotated[
        bool, typer.Option("--share", help="All that consent lets you share, and no backup.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it takes.")] = False,
    config: Config = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Write captures and their records to a folder. With no filter, this is the backup."""
    from acquisition.archive import exports, jobs
    from acquisition.archive.exportfolder import read_manifest
    from acquisition.archive.selection import Selection

    tests = [test.partition("=")[::2] for test in where or ()]
    if len(dict(tests)) < len(tests):
        raise typer.BadParameter("a filter is given twice")
    which = Selection.checked({"sessions": sessions or [], "share": share, **dict(tests)}, "filter")
    with store_of(config, data_dir) as store:
        contents = exports.preview(store, which)
        if dry_run and as_json:
            return print_json(contents.model_dump())
        if dry_run:
            return print(_described(contents), *contents.notes, sep="\n")
        row = exports.begin(store, contents, folder, getpass.getuser())
        print(_described(contents), file=sys.stderr)
        left_out = jobs.run(store, row, partial(exports.write, store, row, which), track)
    manifest = read_manifest(folder)
    if as_json:
        print_json(manifest.model_dump(mode="json") | {"path": row.path, "notes": left_out.notes})
    else:
        whole, origins = manifest.captures - left_out.damaged_captures, ", ".join(manifest.origins)
        said = f"Exported {whole} captures{origins and f' ({origins})'} to {folder}"
        print(said, *left_out.notes, sep="\n")
    if row.error:
        sys.exit(f"swirbox: {row.error}")


def _described(contents: "Contents") -> str:
    return (
        f"{'This backup' if contents.backup else 'This export for sharing'} takes "
        f"{contents.captures} captures ({contents.size_bytes / 1e6:,.0f} MB), "
        f"{contents.subjects} subjects, {contents.pais} instruments and {contents.models} models."
    )


def import_(
    folder: Annotated[Path, typer.Argument(help="An export.", exists=True, file_okay=False)],
    prefix: Annotated[str, typer.Option(help="Goes before each code that clashes.")] = "",
    config: Config = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Add an export to a store, or restore a backup into a new one."""
    from acquisition.archive.exportfolder import ExportFolder
    from acquisition.archive.imports import ImportOptions, take_in
    from acquisition.storage.background import giving_way

    prefix = ImportOptions.checked({"prefix": prefix or None}, "the options").prefix or ""
    export = ExportFolder(folder)
    with store_of(config, data_dir, create=True) as store:
        report = take_in(store, giving_way(store, track), export, prefix)
    if as_json:
        return print_json(vars(report))
    print(f"Added {_counts(report.added) or 'nothing'}")
    lines = {
        "Corrections taken over": report.corrected,
        "Damaged or missing files repaired": report.repaired,
        "Renamed": ", ".join(f"{old} to {new}" for old, new in report.renamed.items()),
        "Left out, as they have been erased here": _counts(report.left_out),
        "Subjects not in the backup, as their consent had expired": report.expired_subjects,
        "Attributes dropped, as they identify a person": ", ".join(report.dropped_attributes),
        "Models that cannot be read": ", ".join(report.unusable_models),
        "Corrected at both sites, and left as they are here": ", ".join(report.conflicts),
        "Subjects erased at the other site, and still here": ", ".join(report.to_erase),
        "Captures deleted at the other site, and still here": ", ".join(report.to_delete),
    }
    for heading, what in lines.items():
        if what:
            print(f"{heading}: {what}")


def replay(
    source: Annotated[str, typer.Argument(help="A stored session's id, or an export's folder.")],
    sessions: Sessions = None,
    pace: Literal["flat_out", "recorded"] = "flat_out",
    config: Config = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Play recorded captures through the drivers, and judge them with the store's models."""
    from acquisition.archive import replay
    from acquisition.scoring.models import Models
    from simulators.player import Player

    with store_of(config, data_dir) as store, closing(Player(pace == "flat_out")) as player:
        if Path(source).is_dir():
            chosen: list[Any] = sessions or [None]
            parts = [replay.exported(store, Path(source), each) for each in chosen]
            originals = [original for part in parts for original in part]
        else:
            originals = replay.stored(store, source)
        results = replay.replay(originals, player, Models(store), pace, track)
        captures = [replay.as_dict(result) for result in results]
    if as_json:
        print_json({"state": "done", "origin": "replay", "captures": captures})
    else:
        print(*replay.side_by_side(captures), sep="\n")
    raise typer.Exit(not all(capture["frames_equal"] for capture in captures))


def _counts(by_table: dict[str, int]) -> str:
    return ", ".join(f"{count} {table.replace('_', ' ')}" for table, count in by_table.items())
