"""A whole study: the grid, its controls, and the findings as plain data."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from pad.data.splits import census
from pad.evaluation.background import CONTROLS, masked_partition
from pad.evaluation.grid import Cell, Gap, Grid, run_grid
from pad.evaluation.pictures import Request, illustrate
from pad.evaluation.plan import Layout, Row
from pad.evaluation.protocols import Partition, species_of
from pad.evaluation.report import render
from pad.metrics.curve import Curve
from pad.metrics.rates import AT_LOW_BPCER, LOW_BPCER, TITLES, caveats, measure, percent
from swirbox.files import write_whole
from swirbox.progress import Track, untracked
from swirbox.workers import HERE, Workers

TELLTALE_D_EER = 0.4  # a background whose whole interval lies below this is no accident


def run_study(
    protocol: str,
    rows: Sequence[Row],
    layout: Layout,
    folder: Path,
    *,
    controls: bool = True,
    pictures: bool = True,
    track: Track = untracked,
    say: Callable[[str], None] = lambda line: None,
    workers: Workers = HERE,
) -> dict[str, Any]:
    """Write report.html, report.json, scores/ and models/ in `folder`, and return the JSON."""
    folder = folder.absolute()  # as the workers name it
    (folder / "work").mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "work" / "lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another study is running in {folder}") from None
    with lock:
        partitions = layout.partitions
        grid = run_grid(rows, partitions, folder, track, say, workers)
        cells = {place: cell for place, cell in grid.items() if isinstance(cell, Cell)}
        on_images = {name for (_, name), cell in cells.items() if cell.channels == ["visible"]}
        masked: dict[str, Grid] = {}
        for control in CONTROLS if controls and on_images else ():
            say(f"Control: {CONTROLS[control].lower()}")
            masked[control] = run_grid(
                [row for row in rows if row.name in on_images],
                [masked_partition(partition, control) for partition in partitions],
                folder / "work" / control, track, say, workers,
            )  # fmt: skip

        results = [_partition(p, rows, grid, masked, folder, layout) for p in partitions]
        findings = {
            "format_version": 1,
            "protocol": protocol,
            "source": rows[0].recipe.source,
            "seed": rows[0].recipe.seed,
            **layout.data,
            "warnings": [
                *caveats(layout.data["origins"]),
                *layout.data["warnings"],
                *_telltales(results),
            ],
            "partitions": results,
        }
        write_whole(
            folder / "report.json", json.dumps(findings, indent=1, allow_nan=False).encode()
        )

        by_name = {partition.name: partition for partition in partitions}
        first = {name: partition for partition, name in reversed(cells)}  # has the t-SNE
        requests = [
            Request(cell, by_name[partition], pictures, first[name] == partition)
            for (partition, name), cell in cells.items()
        ]
        drawn = workers.map(partial(illustrate, folder / "work"), requests)
        drawings = {place: next(drawn) for place in track(list(cells), "Drawing")}
        page = render(findings, partitions, cells, drawings, pictures and bool(masked))
        write_whole(folder / "report.html", page.encode())
    return findings


def summary(findings: dict[str, Any]) -> str:
    """The main figures as Markdown tables, which read well in a terminal too."""
    partitions = findings["partitions"]

    def figure(metrics: Any, key: str) -> str:
        if not metrics:
            return percent(None)
        return percent(metrics[key]) + ("*" if key in metrics["too_small"] else "")

    lines = []
    for key in AT_LOW_BPCER, "d_eer":
        table = [[TITLES[key], *(partition["name"] for partition in partitions)]]
        for name in partitions[0]["models"]:
            models = [partition["models"][name] for partition in partitions]
            table.append([name, *(figure(model["metrics"], key) for model in models)])
            for control, title in CONTROLS.items():
                results = [model.get("controls", {}).get(control, {}) for model in models]
                if any(results):
                    table.append(
                        [f"  {title.lower()}", *(figure(r.get("metrics"), key) for r in results)]
                    )
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        table.insert(1, ["-" * width for width in widths])
        for first, *cells in table:
            padded = [first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
            lines.append(f"| {' | '.join(padded)} |")
        lines.append("")
    if any("%*" in line for line in lines):
        lines.append("*: under 500 bona fide scores, so taken where none is rejected.")
    return "\n".join([f"Origin of the data: {', '.join(findings['origins'])}", "", *lines])


def _partition(
    partition: Partition,
    rows: Sequence[Row],
    grid: Grid,
    masked: dict[str, Grid],
    folder: Path,
    layout: Layout,
) -> dict[str, Any]:
    models: dict[str, Any] = {}
    missed = {}
    for row in rows:
        place = partition.name, row.name
        models[row.name] = entry = _result(cell := grid[place], partition)
        if isinstance(cell, Gap):
            continue
        scores = cell.scores(partition.test)
        partition_name, row_name = (re.sub(r"[^\w=-]+", "_", name) for name in place)
        file = Path("scores", partition_name, f"{row_name}.csv")
        write_whole(folder / file, scores.to_csv())
        outcomes = {example.id: cell.outcomes[example.id] for example in partition.test}
        entry |= {
            "kind": cell.card.kind,
            "version": cell.version,
            "settings": cell.card.settings,
            "notes": cell.card.notes,
            "model_file": cell.file.relative_to(folder).as_posix(),
            "score_file": file.as_posix(),
            "seconds_per_sample": float(np.median([o.seconds for o in outcomes.values()])),
            "no_response": {name: o.reason for name, o in outcomes.items() if o.reason},
            "controls": {c: _result(g[place], partition) for c, g in masked.items() if place in g},
            "missed_at_bpcer_0_2": None,
        }
        if entry["metrics"]["d_eer"] is not None:
            curve = Curve.of(*scores.by_class())
            accepted = scores.values >= curve.thresholds[curve.at_bpcer(LOW_BPCER)]
            species = np.array(scores.species)
            missed[row.name] = accepted & (species != "")
            entry["missed_at_bpcer_0_2"] = {
                name: int(accepted[species == name].sum()) for name in species_of(partition.test)
            }
    return {
        "name": partition.name,
        "summary": partition.summary,
        "sets": {name: census(part) for name, part in partition.parts.items()},
        "unused": layout.data["examples"] - sum(map(len, partition.parts.values())),
        "models": models,
        "shared_errors": {
            one: {other: int((missed[one] & missed[other]).sum()) for other in missed}
            for one in missed
        },
    }


def _result(cell: Cell | Gap, partition: Partition) -> dict[str, Any]:
    if isinstance(cell, Gap):
        return {"gap": cell.reason, "metrics": None}
    return {"gap": None, "metrics": measure(cell.scores(partition.test), cell.card.threshold)}


def _telltales(partitions: list[dict[str, Any]]) -> list[str]:
    found = []
    for partition in partitions:
        for name, model in partition["models"].items():
            metrics = model.get("controls", {}).get("background_only", {}).get("metrics")
            interval = metrics and metrics["intervals"].get("d_eer")
            if interval and interval[1] < TELLTALE_D_EER:
                found.append((metrics["d_eer"], name, partition["name"]))
    return [
        f"With the finger masked out, {name} still tells the classes apart on {partition} (D-EER "
        f"{percent(d_eer)}). The background gives the labels away, so results on whole images "
        "overstate how well attacks are detected. Compare the finger-only control."
        for d_eer, name, partition in sorted(found)[:1]
    ]
