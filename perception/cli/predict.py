"""Predict labels and metric depth for an image, a video, or a folder of them."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from perception import runs
from perception.cli.common import add_checkpoint_flag, clear_errors, user_path
from perception.config.run import AGNOSTIC
from perception.inference.destination import Destination, output_stems
from perception.inference.predictor import Prediction, Predictor
from perception.inference.writers import FRAMES, KINDS, Writer
from perception_datasets import Camera, InputError, Size, size_of
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.io.listing import list_media
from perception_datasets.io.video import is_video

USUAL = ["depth", "kitti", "labels", "overlay", "heatmap"]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("input", type=user_path, metavar="INPUT", help="an image, a video, or a folder with its sub-folders")
    add("--out", type=user_path, metavar="DIR", required=True, help="the folder to write to")
    add_checkpoint_flag(parser)
    camera = parser.add_mutually_exclusive_group().add_argument
    camera("--fov", type=float, metavar="DEGREES", help="the horizontal field of view of the upright image")
    camera("--camera", type=user_path, metavar="FILE", help="an OpenCV or ROS calibration")
    add("--ply", action="store_true", help="also write a labelled point cloud")
    kinds = f"what to write, of {', '.join(KINDS)}; by default {' '.join(USUAL)}"
    add("--save", nargs="+", choices=KINDS, default=USUAL, metavar="KIND", help=kinds)
    add("--size", nargs=2, type=int, metavar=("W", "H"), help="the network's input; by default as in training")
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


def chosen_kinds(args: argparse.Namespace, predictor: Predictor) -> set[str]:
    """Those that the run cannot give are dropped from the default, and refused when asked for."""
    lacking = set() if predictor.network.depth else {"depth", "kitti", "heatmap", "ply"}
    lacking |= set() if predictor.network.head_names else {"labels", "confidence"}
    asked = set(() if args.save is USUAL else args.save) | ({"ply"} if args.ply else set())
    if lacking:
        reason = f"This run has no {'depth decoder' if 'depth' in lacking else 'segmentation head'}"
        if asked & lacking:
            raise InputError(f"{reason}, so it cannot write {', '.join(sorted(asked & lacking))}.")
        print(f"{reason}, so it writes no {'depth' if 'depth' in lacking else 'labels'}")
    return (asked | set(args.save)) - lacking


def with_camera(args: argparse.Namespace, predictor: Predictor) -> Callable[[NDArray[np.uint8]], Prediction]:
    calibration = args.camera and read_calibration(args.camera)

    @cache  # so that an assumption is stated once for each size of image
    def camera_for(size: Size) -> Camera | None:
        if args.fov is not None:
            return Camera.from_fov(args.fov, size)
        if calibration:
            return calibration.at_resolution(size)
        camera, notice = predictor.assumed_camera(size, args.size)
        if camera:
            tqdm.write(f"{notice} Give --fov or --camera.")
        return camera

    if args.fov is not None:
        camera_for((1, 1))  # an impossible one is refused now, not once for each file
    return lambda image: predictor(image, camera_for(size_of(image)), args.size, args.head)


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    destination = Destination(args.out)
    inputs = find_inputs(args.input, destination)
    destination.protect(list(inputs))
    run = args.checkpoint or runs.newest_run()
    predictor = Predictor.load(run, args.device)
    predictor.check(args.size, args.head)
    print(f"Predicting on {args.device} with the {'' if args.checkpoint else 'newest '}run: {run}")
    writer = Writer(with_camera(args, predictor), predictor.classes, chosen_kinds(args, predictor), destination)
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
    print(f"Predictions for {len(inputs) - failed} of {len(inputs)} files: {args.out}")
    if failed:
        raise InputError(f"{failed} of {len(inputs)} files failed; each is named above.")
