"""The report's plots, each an SVG in a data URI."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from pad.metrics.curve import Curve
from pad.metrics.rates import LOW_BPCER, percent
from pad.metrics.scores import Scores

BONA_FIDE, ATTACK = "#0072b2", "#d55e00"
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c6d31"]
DASHES = ["-", "--", ":", "-."]
TICKS = np.array([0.05, 0.2, 1, 2, 5, 10, 20, 40, 60, 80, 95])  # per cent
STYLE: Any = {
    "font.size": 9,
    "font.family": "sans-serif",
    "svg.fonttype": "none",
    "svg.hashsalt": "swirbox",
    "text.parse_math": False,  # names come from the user's folders
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def _axes(width: float, height: float, box: tuple[float, float, float, float]) -> Axes:
    return Figure(figsize=(width, height)).add_axes(box)


def _uri(axes: Axes) -> str:
    file = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _deviate(rates: Any) -> Any:
    """A rate of 0 or 1 lies at infinity, and is drawn along the edge."""
    return ndtri(np.clip(rates, 0.0003, 0.98))


@matplotlib.rc_context(STYLE)
def det_plot(scores: Mapping[str, Scores], names: Sequence[str]) -> str:
    """A model's place in `names` gives it the same line in every plot."""
    axes = _axes(8.6, 4.9, (0.07, 0.1, 0.5, 0.875))
    for name, found in scores.items():
        curve = Curve.of(*found.by_class())
        apcer = percent(curve.apcer[curve.at_bpcer(LOW_BPCER)])
        dashes, colour = divmod(names.index(name), len(COLOURS))
        axes.plot(
            _deviate(curve.apcer), _deviate(curve.bpcer), label=f"{name} ({apcer})",
            color=COLOURS[colour], linestyle=DASHES[dashes % len(DASHES)], linewidth=1.5,
        )  # fmt: skip
    axes.axhline(_deviate(LOW_BPCER), color="grey", linewidth=0.8, linestyle="--")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(_deviate(TICKS / 100), [f"{tick:g}" for tick in TICKS])
    limits = _deviate(0) - 0.08, _deviate(1) + 0.08
    axes.set(xlabel="APCER, all attacks (%)", ylabel="BPCER (%)", xlim=limits, ylim=limits)
    axes.grid(color="#e6e6e6")
    axes.legend(title="Model (APCER at BPCER 0.2%)", loc="upper left", bbox_to_anchor=(1.03, 1))
    return _uri(axes)


@matplotlib.rc_context(STYLE)
def histogram(scores: Scores, threshold: float) -> str:
    axes = _axes(4.6, 2.9, (0.13, 0.16, 0.84, 0.72))
    styled = zip(scores.by_class(), ["bona fide", "attacks"], [BONA_FIDE, ATTACK], strict=True)
    classes = [(values, label, colour) for values, label, colour in styled if len(values)]
    # Scores far out are gathered in the end bins, or they would squeeze all the rest into one.
    ranges = [np.quantile(values, [0.02, 0.98]) for values, *_ in classes]
    low, high = np.min([*np.ravel(ranges), threshold]), np.max([*np.ravel(ranges), threshold])
    edges = np.histogram_bin_edges([low, high], 40)
    for values, label, colour in classes:
        shares = np.histogram(values.clip(low, high), edges)[0] * 100 / len(values)
        axes.stairs(shares, edges, fill=True, alpha=0.55, color=colour, label=label)
    axes.axvline(threshold, color="black", linewidth=1, linestyle="--", label="threshold")
    axes.set(xlabel="Score", ylabel="Share of the class (%)")
    axes.locator_params(nbins=5)
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return _uri(axes)


@matplotlib.rc_context(STYLE)
def embedding_plot(points: Sequence[Mapping[str, Any]]) -> str:
    axes = _axes(4.6, 2.9, (0.01, 0.02, 0.64, 0.96))
    for part in "training", "test":
        for attack, label, colour in (False, "bona fide", BONA_FIDE), (True, "attacks", ATTACK):
            own = [
                (p["x"], p["y"])
                for p in points
                if (p["part"], bool(p["species"])) == (part, attack)
            ]
            if own:
                x, y = zip(*own, strict=True)
                fill = colour if part == "test" else "none"
                axes.scatter(
                    x,
                    y,
                    12,
                    facecolors=fill,
                    edgecolors=colour,
                    linewidths=0.6,
                    label=f"{label}, {part}",
                )
    axes.set_axis_off()
    axes.legend(
        title="t-SNE of the features", loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0
    )
    return _uri(axes)
