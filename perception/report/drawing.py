"""Charts and pictures, as data URIs. They hold no names: legends are HTML, where a user's text stays text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator
from numpy.typing import NDArray
from PIL import Image

from perception.config.run import Config
from perception.pictures.colours import colour_depth, colour_labels
from perception.report.probe import Frame, Probe
from perception.runs.metrics import Curve
from perception_datasets import ClassSet, evenly_spaced

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c6d31", "#333333")
"""It starts with Okabe and Ito's colours, which the colour-blind can tell apart."""
ROUND = [1, 2, 5, 10]
MAX_POINTS = 150
PICTURE_WIDTH = 640
MASKED = 200
"""A light grey."""
TEMPLATES = Path(__file__).with_name("templates")


@dataclass
class Chart:
    uri: str
    legend: dict[str, str]
    """Each line's colour."""


class Charts:
    """Draws curves over the stages that logged them. Every second stage is shaded; a stream keeps its colour."""

    def __init__(self, config: Config) -> None:
        self.edges = [0, *(steps.stop for steps in config.stage_steps.values() if steps)]
        self.colours: dict[str, str] = {"": PALETTE[-1]}
        for name, domain in config.domains.items():
            for stream, dataset in ((name, domain.stills), (f"{name}.video", domain.video)):
                if dataset:
                    self.colours[stream] = PALETTE[(len(self.colours) - 1) % len(PALETTE)]

    @style.context(["default", TEMPLATES / "charts.mplstyle"])
    def __call__(self, curves: Mapping[str, Curve], colours: Mapping[str, str] | None = None) -> Chart:
        """With `colours` the curves are shares of classes, which need a log scale to show the rare ones."""
        legend = {
            name: (colours or self.colours).get(name, PALETTE[-1 - n % len(PALETTE)]) for n, name in enumerate(curves)
        }
        figure = Figure((3.7, 1.75))
        axes = figure.add_axes((0.14, 0.14, 0.82, 0.8))
        for first, last in list(pairwise(self.edges))[1::2]:
            axes.axvspan(first, last, color="#f0f2f5", linewidth=0, zorder=0)
        for name, curve in curves.items():
            steps, values = _thinned(curve)
            marker = "." if len(steps) < 12 else ""
            axes.plot(steps, values.clip(1e-4) if colours else values, color=legend[name], lw=1.1, marker=marker, ms=4)
        logged = np.concatenate([curve.steps for curve in curves.values()])
        left = max(edge for edge in self.edges if edge < logged.min())
        axes.set_xlim(left, min(edge for edge in self.edges if edge >= logged.max()))
        axes.xaxis.set(major_locator=MaxNLocator(5, steps=ROUND, integer=True), major_formatter=EngFormatter(sep=""))
        if colours:
            axes.set(yscale="log", ylim=(8e-5, 1))
            axes.yaxis.set_minor_locator(NullLocator())
            axes.set_yticks([1e-4, 1e-3, 0.01, 0.1, 1], ["≤.01%", "0.1%", "1%", "10%", "100%"])
        else:
            axes.yaxis.set(major_locator=MaxNLocator(5, steps=ROUND), major_formatter="{x:.3g}")
        figure.savefig(file := BytesIO(), format="svg", metadata={"Creator": None, "Date": None, "Type": None})
        return Chart(_uri("svg+xml", file), {name: colour for name, colour in legend.items() if name})


@dataclass
class Gallery:
    probe: Probe
    keys: list[str]
    worst_is_last: bool
    rows: dict[str, list[str]]
    """By what they show, one picture for each key."""
    shares: dict[str, NDArray[np.float64]]


def gallery(probe: Probe, classes: ClassSet) -> Gallery:
    """Evenly spaced frames and, since averages hide failures, the one that the network is least sure of."""
    height, width = probe.frames[0].image.shape[:2]
    columns = min(3 if width > 2 * height else 4, len(probe.frames))
    worst = [] if (least := probe.least_confident()) is None else [least]
    others = [index for index in range(len(probe.frames)) if index not in worst]
    spaced = [others[n] for n in evenly_spaced(len(others), columns - len(worst))]
    frames = [probe.frames[index] for index in spaced + worst]
    keys = [frame.key for frame in frames]
    return Gallery(probe, keys, bool(worst), _rows(frames, classes), probe.shares(len(classes)))


def _rows(frames: Sequence[Frame], classes: ClassSet) -> dict[str, list[str]]:
    rows = {"image": [_jpeg(frame.image) for frame in frames]}
    for kind in ("labels", "depth"):
        for frame in frames:
            for when, prediction in frame.predictions.items():
                if (values := getattr(prediction, kind)) is None:
                    continue
                if kind == "labels":
                    picture = 0.35 * frame.image + 0.65 * colour_labels(values, classes)
                else:
                    picture = colour_depth(values)
                picture = np.where(frame.visible[..., None], picture, MASKED)
                rows.setdefault(f"{kind} {when}" if len(frame.predictions) > 1 else kind, []).append(_jpeg(picture))
    return rows


def _thinned(curve: Curve) -> tuple[NDArray, NDArray]:
    """Means of neighbouring entries, so that a long run is as legible and as small as a short one."""
    parts = min(MAX_POINTS, len(curve.steps))
    steps, values = (np.array([part.mean() for part in np.array_split(x, parts)]) for x in curve)
    return steps, values


def _jpeg(pixels: NDArray) -> str:
    picture = Image.fromarray(pixels.astype(np.uint8))
    picture.thumbnail((PICTURE_WIDTH, PICTURE_WIDTH))
    picture.save(file := BytesIO(), "JPEG", quality=85)
    return _uri("jpeg", file)


def _uri(kind: str, file: BytesIO) -> str:
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
