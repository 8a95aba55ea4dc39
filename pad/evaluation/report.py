"""The report: one page that needs no other file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import jinja2

from pad.evaluation import plots
from pad.evaluation.background import CONTROLS, masked
from pad.evaluation.grid import Cell
from pad.evaluation.pictures import picture
from pad.evaluation.protocols import Partition
from pad.metrics.rates import AT_LOW_BPCER, TITLES, percent
from pad.sample import NoAnswer

Place = tuple[str, str]  # partition and model


def render(
    findings: Mapping[str, Any],
    partitions: Sequence[Partition],
    cells: Mapping[Place, Cell],
    drawings: Mapping[Place, dict[str, Any]],
    show_masks: bool,
) -> str:
    names = list(findings["partitions"][0]["models"])
    det, figures = {}, {}
    for partition in partitions:
        curves = {}
        for name in names:
            if cell := cells.get(place := (partition.name, name)):
                scores, points = cell.scores(partition.test), drawings[place]["embedding"]
                figures[place] = {
                    "histogram": plots.histogram(scores, cell.card.threshold),
                    "embedding": plots.embedding_plot(points) if points else None,
                    "mistakes": drawings[place]["mistakes"],
                }
                if all(map(len, scores.by_class())):
                    curves[name] = scores
        det[partition.name] = plots.det_plot(curves, names) if curves else None

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pad.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = percent
    return pages.get_template("report.html").render(
        findings, names=names, det=det, figures=figures, titles=TITLES, at_low=AT_LOW_BPCER,
        controls=CONTROLS, masks=_masks(partitions[0]) if show_masks else [],
        remarks=_remarks(findings["partitions"], names),
    )  # fmt: skip


def _remarks(partitions: Sequence[Any], names: Sequence[str]) -> list[tuple[str, str, list[str]]]:
    """Each model's gaps and notes, once each, with the partitions if they are not all."""
    found: dict[tuple[str, str], list[str]] = {}
    for name in names:
        for partition in partitions:
            model = partition["models"][name]
            for remark in [f"No result: {model['gap']}"] if model["gap"] else model["notes"]:
                found.setdefault((name, remark), []).append(partition["name"])
    return [(*key, where if len(where) < len(partitions) else []) for key, where in found.items()]


def _masks(partition: Partition) -> list[dict[str, str]]:
    """One image of each class as the controls see it, so that the mask can be judged."""
    shown: dict[bool, dict[str, str]] = {}
    for example in partition.test:
        if example.bona_fide not in shown:
            with suppress(NoAnswer, OSError):
                image = example.load().read("visible")[0]
                views = {title: picture(masked(image, key)) for key, title in CONTROLS.items()}
                shown[example.bona_fide] = {example.id: picture(image)} | views
    return list(shown.values())
