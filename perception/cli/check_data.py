"""Reads all the data that a config names, and reports what is there and what is wrong with it."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import maximum_filter
from tabulate import tabulate

from perception.cli.common import clear_errors, config_parser, parse_with_overrides
from perception.config.load import load_config
from perception.data.check import EXAMPLES, Findings, full_check
from perception.data.uses import uses
from perception.pictures.colours import colour_depth, colour_labels
from perception_datasets.classes import IGNORE, ClassSet, class_set
from perception_datasets.errors import InputError
from perception_datasets.sample import Sample

FAULTS_SHOWN = 10
"""Per dataset."""
TILE = 400
"""The width of one picture on the sheet, in pixels."""


def _counts(found: list[Findings]) -> str:
    rows = [
        (
            each.use.name, each.use.dataset.name, each.frames, each.read, each.missing, each.unreadable,
            " to ".join(dict.fromkeys(f"{pick(each.fovs):.1f}" for pick in (min, max))) if each.fovs else "",
        )
        for each in found
    ]  # fmt: skip
    headers = ("use", "dataset", "frames", "read", "missing files", "unreadable", "field of view")
    return tabulate(rows, headers, disable_numparse=[6])


def _shares(found: list[Findings], classes: ClassSet) -> str:
    labels = [*range(len(classes)), IGNORE]
    shares = {each.use.name: 100 * each.pixels[labels] / each.pixels.sum() for each in found if each.pixels.any()}
    return tabulate({"% of pixels": [*classes.names, "ignored"], **shares}, "keys", floatfmt=".1f")


def _overlays(sample: Sample, classes: ClassSet) -> dict[str, np.ndarray]:
    """By caption, the image under each map that it comes with."""
    maps = {}
    if sample.labels is not None:
        maps["labels"] = colour_labels(sample.labels, classes)
    if sample.depth is not None:
        # LiDAR points are too small to see.
        maps["depth"] = colour_depth(np.where(sample.depth > 0, sample.depth, maximum_filter(sample.depth, 5)))
    if sample.neighbours:
        maps["next frame"] = sample.neighbours[1]
    if sample.visible is not None:
        maps["hidden, in red"] = np.where(sample.visible[..., None], sample.image, np.array([255, 0, 0], np.uint8))
    return {name: sample.image // 2 + top // 2 for name, top in maps.items()} or {"image": sample.image}


def _save_sheet(found: list[Findings], classes: ClassSet, path: Path) -> None:
    """One row for each kind of overlay of each dataset."""
    rows = []
    for each in found:
        overlays = [_overlays(sample, classes) for sample in each.examples]
        width, height = each.use.settings.size
        for caption in overlays[0] if overlays else ():
            row = Image.new("RGB", (EXAMPLES * TILE, TILE * height // width + 20))
            for place, pictures in enumerate(overlays):
                tile = Image.fromarray(pictures[caption]).resize((TILE, row.height - 20))
                row.paste(tile, (place * TILE, 20))
            ImageDraw.Draw(row).text((4, 2), f"{each.use.name}: {caption}", font_size=14)
            rows.append(np.asarray(row))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.vstack(rows)).save(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write the sheet {path}: {error}") from None


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = config_parser(__doc__)
    parser.add_argument("--limit", type=int, metavar="N", help="decode only N frames of each dataset")
    parser.add_argument(
        "--sheet", type=Path, default="runs/check_data.png", help="for the overlays; by default %(default)s"
    )
    args, overrides = parse_with_overrides(parser, argv)
    if args.config is None:
        raise InputError("Name the preset or file whose data to check with --config.")
    if args.limit is not None and args.limit < 1:
        raise InputError("--limit must be at least 1.")
    config = load_config(args.config, overrides)
    classes = class_set(config.classes)
    found = [full_check(use, max(config.workers, 1), args.limit) for use in uses(config)]

    print(_counts(found), end="\n\n")
    if any(each.pixels.any() for each in found):
        print(_shares(found, classes), end="\n\n")
    for each in found:
        for note in each.notes:
            print(f"{each.use.name}: {note}")
        faults = list(dict.fromkeys(each.faults))
        for fault in faults[:FAULTS_SHOWN]:
            print(f"{each.use.name}: {fault}")
        if len(faults) > FAULTS_SHOWN:
            print(f"{each.use.name}: and {len(faults) - FAULTS_SHOWN} more.")
    if any(each.examples for each in found):
        _save_sheet(found, classes, args.sheet)
        print(f"Overlays: {args.sheet}")
    if faulty := [each.use.name for each in found if each.faults]:
        sys.exit(f"error: found faults in {', '.join(faulty)}.")
    print("No faults found.")
