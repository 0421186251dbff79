"""What the shared flags mean to predict, export and the evaluation commands."""

import argparse
from pathlib import Path

import cv2
import torch

from perception import runs
from perception.config.run import AGNOSTIC
from perception.inference.cameras import CameraOptions
from perception.inference.predictor import Predictor
from perception_datasets import InputError
from perception_datasets.io.video import Video


def choose_head(head: str | None, predictor: Predictor) -> str:
    chosen = head or predictor.trained_head()
    if head is None and chosen != AGNOSTIC:
        print(f"This run has not yet trained its {AGNOSTIC} head, so that of {chosen} labels")
    return chosen


def camera_options(args: argparse.Namespace) -> CameraOptions:
    return CameraOptions(args.fov, args.camera, args.mount_height, args.tilt, args.diagonal_fov)


def mount_is_unused(options: CameraOptions, predictor: Predictor) -> bool:
    camera = options.calibration
    in_file = camera is not None and (camera.mount_height, camera.tilt) != (None, None)
    return (in_file or bool(options.mount)) and not predictor.network.takes_mount


def choose_mask(flag: str | None) -> bool | str:
    """As the predictor takes it."""
    return True if flag is None else False if flag == "none" else flag


def mention_streams(path: Path, video: Video | None, chosen: int | None) -> None:
    if video and video.streams > 1 and chosen is None:
        print(f"{path} has {video.streams} video streams. The first is used; --video_stream 1 is the next.")


def choose_run(checkpoint: Path | None) -> tuple[Path, str]:
    """The run to load, and words for it."""
    if checkpoint:
        found = runs.find_run(checkpoint)
        kind = "the shared model" if runs.is_shared(found) else "the run"
        return checkpoint, "the base" if found == runs.BASE else f"{kind}: {checkpoint}"
    try:
        newest = runs.newest_run()
    except InputError:
        return runs.BASE, f"the base, since there is no run in {runs.RUNS}/"
    return newest, f"the newest run: {newest}"


def use_threads(count: int | None) -> None:
    if count:
        torch.set_num_threads(count)
        cv2.setNumThreads(count)


def choose_device(device: str | None) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU, and PyTorch finds none.")
    return device or ("cuda" if torch.cuda.is_available() else "cpu")
