"""`swirbox export`, `swirbox import` and `swirbox replay`."""

import getpass
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from api.commands.common import DataDir, Json, print_json, track
from api.paths import DEFAULT_DATA_DIR

Session = Annotated[str | None, typer.Option(metavar="ID", help="Only this session.")]


def export(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    session: Session = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A filter of GET /captures, such as site=north."),
    ] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_json: Json = False,
) -> None:
    """Write captures and their records to a folder. With no filter, this is the backup."""
    from acquisition.archive import exports
    from acquisition.collection.captures import Filter
    from acquisition.storage.store import Store

    tests = [test.partition("=")[::2] for test in where or ()]
    tests += [("session_id", session)] if session is not None else []
    if len(dict(tests)) < len(tests):
        raise typer.BadParameter("a filter is given twice")
    which = Filter.checked(dict(tests), "the filter")
    with Store(data_dir) as store:
        row = exports.begin(store, which, folder, getpass.getuser())
        manifest = exports.write(store, row, which, track)
    if as_json:
        print_json(manifest.model_dump(mode="json") | {"path": row.path})
    else:
        print(f"Exported {manifest.captures} captures ({', '.join(manifest.origins)}) to {folder}")
    if row.error:
        sys.exit(f"swirbox: {row.error}")


def import_(
    folder: Annotated[Path, typer.Argument(help="An export.", exists=True, file_okay=False)],
    prefix: Annotated[str, typer.Option(help="Goes before each code that clashes.")] = "",
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_json: Json = False,
) -> None:
    """Add an export to a store, or restore a backup into a new one."""
    from acquisition.archive.exportfolder import ExportFolder
    from acquisition.archive.imports import take_in
    from acquisition.storage.store import Store

    export = ExportFolder(folder)
    with Store(data_dir, create=True) as store:
        report = take_in(store, export, prefix, track)
    if as_json:
        return print_json(vars(report))
    print(f"Added {_counts(report.added) or 'nothing'}")
    lines = {
        "Corrections taken over": report.corrected,
        "Renamed": ", ".join(f"{old} to {new}" for old, new in report.renamed.items()),
        "Left out, as of erased subjects": _counts(report.left_out),
        "Models that cannot be loaded here": ", ".join(report.unusable_models),
        "Corrected at both sites, and left as they are here": ", ".join(report.conflicts),
        "Erased at the other site, and still here": ", ".join(report.to_erase),
    }
    for heading, what in lines.items():
        if what:
            print(f"{heading}: {what}")


def replay(
    source: Annotated[str, typer.Argument(help="A stored session's id, or an export's folder.")],
    session: Session = None,
    pace: Literal["flat_out", "recorded"] = "flat_out",
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_json: Json = False,
) -> None:
    """Play recorded captures through the drivers, and judge them with the store's models."""
    from acquisition.archive import replay
    from acquisition.scoring.models import Models
    from acquisition.storage.store import Store
    from simulators.player import Player

    with Store(data_dir) as store, closing(Player(pace == "flat_out")) as player:
        if Path(source).is_dir():
            originals = replay.exported(store, Path(source), session)
        else:
            originals = replay.stored(store, source)
        results = replay.replay(originals, player, Models(store), pace, track)
        captures = [replay.as_dict(result) for result in results]
    if as_json:
        print_json({"state": "done", "origin": "replay", "captures": captures})
    else:
        _print_side_by_side(captures)
    raise typer.Exit(not all(capture["frames_equal"] for capture in captures))


def _print_side_by_side(captures: list[dict[str, Any]]) -> None:
    print(f"{'capture':32}  {'before':27}  {'after':27}  frames")
    for capture in captures:
        before, after = (
            " ".join(filter(None, [capture[f"decision_{when}"], capture[f"reason_{when}"]]))
            for when in ("before", "after")
        )
        print(f"{capture['source_id']}  {before:27}  {after:27}  {capture['problem'] or 'equal'}")
    changed = sum(c["decision_before"] != c["decision_after"] for c in captures)
    simulated = sum(capture["simulated"] for capture in captures)
    print(f"{len(captures)} captures ({simulated} simulated), {changed} decided otherwise")


def _counts(by_table: dict[str, int]) -> str:
    return ", ".join(f"{count} {table}" for table, count in by_table.items())
