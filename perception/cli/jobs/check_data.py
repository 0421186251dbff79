"""The work of check_data: reading every set, then the tables and the sheet."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from perception.data.check import Findings, full_check
from perception.data.entries import dataset_entries
from perception.data.survey import load_surveyed_config
from perception.pictures.colours import colour_labels, colour_true_depth, depth_legend, label_legend, overlay
from perception.pictures.sheet import Row, save_sheet
from perception_datasets import IGNORE, ClassSet, InputError, Sample, class_set
from perception_datasets.cores import usable_cores
from perception_datasets.io.atomic import check_writable
from perception_datasets.storage.cache import trim

FAULTS_SHOWN = 10
"""Per dataset."""


def _counts(found: list[Findings]) -> str:
    rows = []
    for each in found:
        fovs = " to ".join(dict.fromkeys(f"{pick(each.fovs):.1f}" for pick in (min, max))) if each.fovs else ""
        counts = each.frames, each.read, each.missing, each.unreadable
        rows.append([each.entry.name, each.entry.dataset.name, *counts, fovs])
    headers = ("role", "dataset", "frames", "read", "missing files", "unreadable", "field of view")
    return tabulate(rows, headers, disable_numparse=[6])


def _shares(found: list[Findings], classes: ClassSet) -> str:
    labels = [*range(len(classes)), IGNORE]
    shares = {each.entry.name: 100 * each.pixels[labels] / each.pixels.sum() for each in found if each.pixels.any()}
    return tabulate({"% of pixels": [*classes.names, "ignored"], **shares}, "keys", floatfmt=".1f")


def _overlays(sample: Sample, classes: ClassSet) -> dict[str, np.ndarray]:
    """By caption, the image under each map that it comes with."""
    maps = {}
    if sample.labels is not None:
        maps["labels"] = colour_labels(sample.labels, classes)
    if sample.depth is not None:
        maps["depth"] = colour_true_depth(sample.depth)
    if sample.neighbours:
        maps["next frame"] = sample.neighbours[1]
    if sample.visible is not None:
        maps["hidden, in red"] = np.where(sample.visible[..., None], sample.image, np.array([255, 0, 0], np.uint8))
    return {name: overlay(sample.image, top) for name, top in maps.items()} or {"image": sample.image}


def _sheet_rows(findings: Findings, classes: ClassSet) -> Iterator[Row]:
    """One row for each kind of overlay."""
    overlays = [_overlays(sample, classes) for sample in findings.examples]
    for kind in overlays[0] if overlays else ():
        yield [(f"{findings.entry.name}: {kind}", pictures[kind]) for pictures in overlays]


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    if args.config is None:
        raise InputError("Name the preset or file whose data to check with --config.")
    if args.limit is not None and args.limit < 1:
        raise InputError("--limit must be at least 1.")
    check_writable(args.sheet)
    config = load_surveyed_config(args.config, overrides)
    classes = class_set(config.classes)
    workers = usable_cores() if config.workers is None else max(config.workers, 1)
    found = [full_check(entry, workers, args.limit) for entry in dataset_entries(config)]
    trim(Path(config.cache_dir), config.cache_gb)

    print(_counts(found), end="\n\n")
    if any(each.pixels.any() for each in found):
        print(_shares(found, classes), end="\n\n")
    for each in found:
        for note in each.notes:
            print(f"{each.entry.name}: {note}")
        faults = list(dict.fromkeys(each.faults))
        for fault in faults[:FAULTS_SHOWN]:
            print(f"{each.entry.name}: {fault}")
        if len(faults) > FAULTS_SHOWN:
            print(f"{each.entry.name}: and {len(faults) - FAULTS_SHOWN} more.")
    if rows := [row for each in found for row in _sheet_rows(each, classes)]:
        save_sheet(args.sheet, rows, label_legend(classes) | depth_legend())
        print(f"Overlays: {args.sheet}")
    if faulty := [each.entry.name for each in found if each.faults]:
        sys.exit(f"error: found faults in {', '.join(faulty)}.")
    print("No faults found.")
