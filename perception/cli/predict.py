"""Predict labels and metric depth for an image, a video, or a folder of them."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from perception.cli.common import clear_errors, user_path
from perception.cli.inference import (
    add_camera_flags,
    add_classes_flag,
    add_run_flags,
    camera_options,
    choose_run,
    mount_is_unused,
)
from perception.config.run import AGNOSTIC
from perception.inference.cameras import CameraOptions, find_camera
from perception.inference.destination import Destination, output_stems
from perception.inference.predictor import UNUSED_MOUNT, Prediction, Predictor
from perception.inference.writers import FRAMES, IN_METRES, KINDS, Writer
from perception_datasets import InputError, size_of
from perception_datasets.io.listing import list_media
from perception_datasets.io.video import is_video

USUAL = ["depth", "kitti", "labels", "overlay", "heatmap"]
FOR_METRES = "For metres, give --fov DEGREES or --camera FILE."
UNSCALED = "Their depth pictures have no scale."


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("input", type=user_path, metavar="INPUT", help="an image, a video, or a folder with its sub-folders")
    add("--out", type=user_path, metavar="DIR", required=True, help="the folder to write to")
    add_run_flags(parser)
    add_camera_flags(parser)
    add_classes_flag(parser)
    add("--ply", action="store_true", help="also write a labelled point cloud")
    kinds = f"what to write, of {', '.join(KINDS)}; by default {' '.join(USUAL)}"
    add("--save", nargs="+", choices=KINDS, default=USUAL, metavar="KIND", help=kinds)
    add("--size", nargs=2, type=int, metavar=("W", "H"), help="the network's input; by default the run chooses")
    add("--head", default=AGNOSTIC, help="a target's name, to label with its own head")
    add("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)
    args.size = args.size and tuple(args.size)
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda needs a GPU, and PyTorch finds none")
    return args


def find_inputs(source: Path, destination: Destination) -> dict[Path, str]:
    """Each file to predict for, and the stem of its outputs."""
    if not source.exists():
        raise InputError(f"Expected an image, a video or a folder at {source}, but there is none.")
    if not source.is_dir():
        return {source: source.stem}
    found = list(list_media(source))
    paths = [path for path in found if not destination.ledgers.is_prediction(path)]
    if len(paths) < len(found):
        print(f"Leaving out {len(found) - len(paths)} files that are earlier predictions")
    if not paths:
        raise InputError(f"Expected images or videos in {source} or below it, but there are none.")
    stems = output_stems([path.relative_to(source) for path in paths])
    folders = {str(Path(stem).parent).casefold() for stem in stems}
    for path, stem in zip(paths, stems, strict=True):
        if is_video(path) and f"{stem}{FRAMES}".casefold() in folders:
            raise InputError(f"The maps of {path} would mix with those of {source / stem}{FRAMES}. Rename either.")
    return dict(zip(paths, stems, strict=True))


def asked_kinds(args: argparse.Namespace) -> set[str]:
    """Those that the user named."""
    return set(() if args.save is USUAL else args.save) | ({"ply"} if args.ply else set())


def chosen_kinds(args: argparse.Namespace, predictor: Predictor) -> set[str]:
    """Those that the run cannot give are dropped from the default, and refused when asked for."""
    lacking = set() if predictor.network.depth else {"depth", "kitti", "heatmap", "ply"}
    lacking |= set() if predictor.network.head_names else {"labels", "confidence"}
    asked = asked_kinds(args)
    if lacking:
        reason = f"This run has no {'depth decoder' if 'depth' in lacking else 'segmentation head'}"
        if asked & lacking:
            raise InputError(f"{reason}, so it cannot write {', '.join(sorted(asked & lacking))}.")
        print(f"{reason}, so it writes no {'depth' if 'depth' in lacking else 'labels'}")
    return (asked | set(args.save)) - lacking


def with_camera(
    args: argparse.Namespace, options: CameraOptions, predictor: Predictor
) -> Callable[[NDArray[np.uint8], Path | None], Prediction]:
    """Predicts with each image's own camera, and says where that comes from, once for each source and size."""
    said = set()
    needs_metres = sorted(asked_kinds(args) & IN_METRES.keys())

    def predict(image: NDArray[np.uint8], photo: Path | None) -> Prediction:
        size = size_of(image)
        found = find_camera(options, size, photo, predictor.config)
        if found.camera is None and needs_metres:
            raise InputError(f"Cannot write {', '.join(needs_metres)}. {found.describe(size)} {FOR_METRES}")
        if (case := (size, found.source, found.lack)) not in said and (found.camera or predictor.network.depth):
            said.add(case)
            tqdm.write(found.describe(size) if found.camera else f"{found.describe(size)} {UNSCALED} {FOR_METRES}")
        return predictor.predict(image, found, args.size, args.head)

    return predict


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    destination = Destination(args.out)
    inputs = find_inputs(args.input, destination)
    destination.protect(list(inputs))
    options = camera_options(args)
    run, title = choose_run(args.checkpoint)
    predictor = Predictor.load(run, args.device, classes=args.classes, encoder=args.encoder)
    predictor.check(args.size, args.head)
    print(f"Predicting on {args.device} in {predictor.precision} with {title}")
    if mount_is_unused(options, predictor):
        print(UNUSED_MOUNT)
    kinds = chosen_kinds(args, predictor)
    writer = Writer(with_camera(args, options, predictor), predictor.classes, kinds, destination)
    if predictor.network.head_names:
        writer.class_table()

    failed = 0
    frames = None if any(map(is_video, inputs)) else len(inputs)
    with tqdm(total=frames, unit="frame", disable=None) as bar:
        for path, stem in inputs.items():
            try:
                if is_video(path):
                    writer.video(path, stem, bar.update)
                else:
                    writer.photo(path, stem)
                    bar.update()
            except InputError as error:
                failed += 1
                bar.write(f"error: {error}" if str(path) in str(error) else f"error: {path}: {error}", sys.stderr)
    if destination.removed:
        print(f"Removed {destination.removed} files in metres that an earlier prediction left")
    print(f"Predictions for {len(inputs) - failed} of {len(inputs)} files: {args.out}")
    if failed:
        raise InputError(f"{failed} of {len(inputs)} files failed; each is named above.")
