"""A map's cloud and path from above, with a legend and a scale."""

import math
from typing import BinaryIO

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from perception.maps.cloud import REACH, VoxelCloud
from perception.maps.trajectory import Trajectory
from perception.pictures.colours import colour_labels, label_legend
from perception_datasets import IGNORE, ClassSet

CELLS = 900
"""Along the longer side, at most. With more, the picture would skip some."""
INCHES, DPI = 9.0, 120
"""Of the longer side."""
EMPTY = -1


def ground_axes(path: Trajectory) -> NDArray[np.float64]:
    """Rows that point right, up the page and to the sky, in the map. The page's right is from the start to the end.

    A vehicle travels along the ground, so down is the camera's own down, less its part along the travel.
    """
    steps, downs = np.diff(path.places, axis=0), path.poses[1:, :3, 1]
    lengths = np.linalg.norm(steps, axis=1, keepdims=True) + 1e-9
    down = (lengths * downs - steps * (steps * downs).sum(1, keepdims=True) / lengths).sum(0)
    up = -down / np.linalg.norm(down)
    right = path.places[-1] + (0, 0, 1)  # a camera that ends where it began looks to the right
    right = right - up * (right @ up)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(up, right), up])


def highest_labels(cloud: VoxelCloud, axes: NDArray, corner: NDArray, cell: float, shape: NDArray) -> NDArray[np.int16]:
    """Of each cell, counted from `corner`, by column and then by row."""
    labels, heights = np.full(shape, EMPTY, np.int16), np.full(shape, -np.inf)
    for chunk in cloud.chunks():
        places = structured_to_unstructured(chunk[["x", "y", "z"]]) @ axes.T
        cells = ((places[:, :2] - corner) / cell).astype(int).clip(0, shape - 1)
        np.maximum.at(heights, tuple(cells.T), places[:, 2])
        is_highest = places[:, 2] == heights[tuple(cells.T)]
        labels[tuple(cells[is_highest].T)] = chunk["label"][is_highest]
    return labels


def write_top_down(file: BinaryIO, cloud: VoxelCloud, path: Trajectory, classes: ClassSet) -> None:
    """As a PNG."""
    axes = ground_axes(path)
    way = path.places @ axes[:2].T
    corner, extent = way.min(0) - REACH, np.ptp(way, axis=0) + 2 * REACH
    cell = max(extent.max() / CELLS, 1.5 * cloud.voxel)  # as fine as the voxels, the two grids would make stripes
    labels = highest_labels(cloud, axes, corner, cell, np.ceil(extent / cell).astype(int))
    colours = np.where(labels[..., None] == EMPTY, 255, colour_labels(labels, classes))

    used = np.concatenate([way, corner + cell * np.argwhere(labels != EMPTY)])
    margin = 0.06 * max(np.ptp(used, axis=0).max(), 20)
    low, high = used.min(0) - margin, used.max(0) + margin
    figure = Figure(tuple(INCHES * (high - low) / (high - low).max()), DPI)
    plot = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    (left, bottom), (right, top) = corner, corner + cell * np.array(labels.shape)
    plot.imshow(colours.swapaxes(0, 1), origin="lower", extent=(left, right, bottom, top), interpolation="nearest")
    plot.set_axis_off()

    outline = [withStroke(linewidth=3.5, foreground="black")]
    marks = plot.plot(*way.T, color="white", linewidth=1.8, path_effects=outline, label=f"path, {path.length:.1f} m")
    marks += plot.plot(*way[0], "o", color="white", markeredgecolor="black", markersize=8, label="start")
    if path.gaps:
        lost = way[[first for first, _ in path.gaps]]
        marks += plot.plot(*lost.T, "X", color="red", markeredgecolor="white", markersize=12, label="tracking lost")
    shown = zip((*range(len(classes)), IGNORE), label_legend(classes).items(), strict=False)
    present = [entry for label, entry in shown if (labels == label).any()]
    patches = [Patch(color=f"#{bytes(rgb).hex()}", label=name) for name, rgb in present]
    handles = [*marks, *patches]
    names = [str(each.get_label()) for each in handles]
    legend = plot.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=6, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a class's name is the user's text
    metres = _round_down((high - low)[0] / 5)
    bar = AnchoredSizeBar(
        plot.transData, metres, f"{metres:g} m", "lower left", frameon=False, size_vertical=margin / 15
    )
    plot.add_artist(bar)
    figure.savefig(file, format="png", bbox_inches="tight")


def _round_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return power * max(digit for digit in (1, 2, 5) if digit * power <= value)
