"""The flags that predict, export and the evaluation commands share: which network, and which camera."""

import argparse
from pathlib import Path

from perception import runs
from perception.cli.common import user_path
from perception.config.run import AGNOSTIC
from perception.inference.cameras import CameraOptions
from perception.inference.predictor import Predictor
from perception_datasets import InputError


def add_run_flags(parser: argparse.ArgumentParser, group: argparse._ActionsContainer | None = None) -> None:
    """--checkpoint goes into `group`, if there is one."""
    default = "a run folder, or base; by default the newest folder in runs/, or else base"
    (group or parser).add_argument("--checkpoint", type=user_path, metavar="RUN", help=default)
    parser.add_argument("--encoder", type=user_path, metavar="FOLDER", help="the base's encoder, in place of the hub")


def add_classes_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--classes", metavar="7|19|FILE", help="a class set or a YAML file; by default the run's")


def add_head_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--head", help="a target's name, to label with its own head")


def choose_head(head: str | None, predictor: Predictor) -> str:
    chosen = head or predictor.trained_head()
    if head is None and chosen != AGNOSTIC:
        print(f"This run has not yet trained its {AGNOSTIC} head, so that of {chosen} labels")
    return chosen


def add_focal_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--fov", type=float, metavar="DEGREES", help="the horizontal field of view of the upright image")
    add("--diagonal_fov", type=float, metavar="DEGREES", help="the diagonal one, by which dashcams are sold")
    add("--camera", type=user_path, metavar="FILE", help="a calibration file")


def add_camera_flags(parser: argparse.ArgumentParser) -> None:
    add_focal_flags(parser)
    parser.add_argument("--mount_height", type=float, metavar="METRES", help="the camera's height above the road")
    parser.add_argument("--tilt", type=float, metavar="DEGREES", help="how far the camera looks down")


def camera_options(args: argparse.Namespace) -> CameraOptions:
    return CameraOptions(args.fov, args.camera, args.mount_height, args.tilt, args.diagonal_fov)


def mount_is_unused(options: CameraOptions, predictor: Predictor) -> bool:
    camera = options.calibration
    in_file = camera is not None and (camera.mount_height, camera.tilt) != (None, None)
    return (in_file or bool(options.mount)) and not predictor.network.takes_mount


def choose_run(checkpoint: Path | None) -> tuple[Path, str]:
    """The run to load, and words for it."""
    if checkpoint:
        return checkpoint, "the base" if runs.find_run(checkpoint) == runs.BASE else f"the run: {checkpoint}"
    try:
        newest = runs.newest_run()
    except InputError:
        return runs.BASE, f"the base, since there is no run in {runs.RUNS}/"
    return newest, f"the newest run: {newest}"
