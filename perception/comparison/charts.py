"""A chart for each value of the log, with a line for each run. Charts hold no names: the legend is HTML."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib import colormaps, style
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from perception import report
from perception.comparison.records import RunRecord
from perception.evaluation.validation import PREFIX
from perception.runs.metrics import Curve

REPORT_TEMPLATES = Path(report.__file__).with_name("templates")
MAX_POINTS = 150
HEADLINES = {
    "val_mean_miou": "mean mIoU ↑",
    "val_miou": "mIoU ↑",
    "val_abs_rel": "AbsRel ↓",
    "val_scaled_abs_rel": "AbsRel, median-scaled ↓",
}
"""The scores that are drawn. Like the classes' shares, the others are only in the CSV file."""


def run_colours(count: int) -> list[str]:
    colours = colormaps["tab10"](range(count)) if count <= 10 else colormaps["turbo"](np.linspace(0.05, 0.95, count))
    return [to_hex(colour) for colour in colours]


def draw_curves(records: Sequence[RunRecord]) -> dict[str, dict[tuple[str, str], str]]:
    """By group, then by title and stream, a chart as a data URI."""
    logged = dict.fromkeys(what for record in records for what in record.log)
    others = [what for what in logged if not what.startswith((PREFIX, "loss_", "pseudo_share_"))]
    groups = {
        "Validation": {what: title for what, title in HEADLINES.items() if what in logged},
        "Losses, before their weights": {x: x.removeprefix("loss_") for x in logged if x.startswith("loss_")},
        "Other values": {what: what for what in others},
    }
    charts: dict[str, dict[tuple[str, str], str]] = {}
    for group, titles in groups.items():
        for what, title in titles.items():
            curves = [record.log.get(what, {}) for record in records]
            for stream in dict.fromkeys(stream for own in curves for stream in own):
                charts.setdefault(group, {})[title, stream] = _chart([own.get(stream) for own in curves])
    return charts


@style.context(["default", REPORT_TEMPLATES / "charts.mplstyle"])
def _chart(curves: Sequence[Curve | None]) -> str:
    figure = Figure((3.7, 1.9))
    axes = figure.add_axes((0.15, 0.13, 0.81, 0.81))
    for number, (curve, colour) in enumerate(zip(curves, run_colours(len(curves)), strict=True)):
        if curve is not None:
            steps, values = curve.thinned(MAX_POINTS)
            # Later runs lie on top and are thinner, so that runs which share a beginning all show.
            width = 1.9 - 0.9 * number / (len(curves) - 1)
            axes.plot(steps, values, color=colour, lw=width, marker="o" if len(steps) < 12 else "", ms=2.2 * width)
    axes.xaxis.set(
        major_locator=MaxNLocator(5, steps=[1, 2, 5, 10], integer=True), major_formatter=EngFormatter(sep="")
    )
    axes.yaxis.set(major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter="{x:.4g}")
    figure.savefig(file := BytesIO(), format="svg", metadata={"Creator": None, "Date": None, "Type": None})
    return f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}"
