"""The work of predict: checking every input, then writing its predictions."""

import argparse
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from perception import runs
from perception.cli.jobs.inference import (
    camera_options,
    choose_head,
    choose_run,
    mount_is_unused,
    use_threads,
)
from perception.inference.cameras import FoundCamera, find_camera
from perception.inference.destination import CLASSES, FOR_PHOTOS, FOR_VIDEOS, Destination
from perception.inference.inputs import IN_METRES, Input, check_room, find_inputs
from perception.inference.masks import masking_target, visible_pixels
from perception.inference.predictor import UNUSED_MOUNT, Prediction, Predictor, Skipped
from perception.inference.writers import Writer, class_table
from perception.signals import INTERRUPTED, StopRequest
from perception.version import code_version
from perception_datasets import InputError, Size, size_of, size_text
from perception_datasets.io.atomic import DiskFull, check_writable
from perception_datasets.io.identity import cache_name, fingerprint
from perception_datasets.io.video import is_video
from perception_datasets.progress import progress

FOR_METRES = "For metres, give --fov DEGREES or --camera FILE."
UNSCALED = "Their depth pictures have no scale."


class Job:
    """One call's network and settings. It says once what it finds out about each kind of image."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.options = args, camera_options(args)
        folder, title = choose_run(args.checkpoint)
        self.predictor = predictor = Predictor.load(folder, args.device, classes=args.classes, encoder=args.encoder)
        self.head = choose_head(args.head, predictor)
        predictor.check(args.size, self.head)
        self.mask = {None: True, "none": False}.get(args.mask, args.mask)
        if isinstance(self.mask, str):
            visible_pixels(predictor.config, predictor.masks, self.mask, (64, 64))
        print(f"Predicting on {args.device} in {predictor.precision} with {title}")
        if mount_is_unused(self.options, predictor):
            print(UNUSED_MOUNT)
        self.asked = frozenset(args.save + ["ply"] * args.ply)
        self.lacking = self._lacking_kinds()
        model = fingerprint(runs.find_run(folder) / runs.MODEL), predictor.config, predictor.network.groups
        settings = self.options, self.options.calibration, args.size, self.head, self.mask, args.save, args.ply
        self.recipe = cache_name(code_version(), model, class_table(predictor.classes), predictor.precision, settings)
        self._said: set[object] = set()

    def _lacking_kinds(self) -> set[str]:
        """Those that the run cannot give are dropped from the default, and refused when asked for."""
        lacking = set() if self.predictor.network.depth else {"depth", "kitti", "heatmap", "ply"}
        lacking |= set() if self.predictor.network.head_names else {"labels", "confidence"}
        if lacking:
            reason = f"This run has no {'depth decoder' if 'depth' in lacking else 'segmentation head'}"
            if self.asked & lacking:
                raise InputError(f"{reason}, so it cannot write {', '.join(sorted(self.asked & lacking))}.")
            print(f"{reason}, so it writes no {'depth' if 'depth' in lacking else 'labels'}")
        return lacking

    def open(self, path: Path, stem: str, destination: Destination) -> Input:
        """All that can be checked of a file without predicting."""
        kinds = self.asked.union(self.args.save or (FOR_VIDEOS if is_video(path) else FOR_PHOTOS)) - self.lacking
        source = Input.open(path, stem, kinds, self.recipe, self.args.video_stream)
        if self.camera(source, source.size).camera is None:
            source = replace(source, kinds=kinds - IN_METRES)
        destination.check(source.stem, source.origin, source.endings)
        if source.video and source.video.streams > 1 and self.args.video_stream is None:
            print(f"{path} has {source.video.streams} video streams. The first is used; --video_stream 1 is the next.")
        if source.video and not self.asked:
            self._say_once("video", "A video gives videos to watch. For each frame's labels and depth, --save maps.")
        return source

    def camera(self, source: Input, size: Size) -> FoundCamera:
        config, photo = self.predictor.config, None if source.video else source.path
        found = find_camera(self.options.turned(source.size, size), size, photo, config)
        if found.camera is None and (needing := sorted(self.asked & IN_METRES)):
            raise InputError(f"Cannot write {', '.join(needing)}. {found.describe(size)} {FOR_METRES}")
        if found.camera or self.predictor.network.depth:
            advice = "" if found.camera else f" {UNSCALED} {FOR_METRES}"
            self._say_once((size, found.source, found.lack), found.describe(size) + advice)
        if self.mask is True and (target := masking_target(config, size, found.camera, self.head)):
            self._say_once((size, target), f"The mask of {target} is applied to {size_text(size)} images.")
        return found

    def predict(self, image: NDArray[np.uint8], source: Input) -> Prediction:
        found = self.camera(source, size_of(image))
        skip: Skipped = () if "confidence" in source.kinds else {"confidence"}
        try:
            return self.predictor.predict(image, found, self.args.size, self.head, mask=self.mask, skip=skip)
        except RuntimeError as error:  # torch has no type for a CPU's lack of memory
            raise MemoryError if "memory" in str(error) else error from None

    def _say_once(self, case: object, text: str) -> None:
        if case not in self._said:
            self._said.add(case)
            tqdm.write(text)


def complain(path: Path, error: object) -> None:
    tqdm.write(f"error: {error}" if str(path) in str(error) else f"error: {path}: {error}", sys.stderr)


def write_all(job: Job, inputs: list[Input], destination: Destination) -> int:
    """Returns how many failed."""
    failed = 0
    with StopRequest() as stop, progress("Predicting", sum(each.frames for each in inputs), "frame") as bar:
        for source in inputs:
            done = 0
            try:
                with closing(Writer(source, job.predict, job.predictor.classes, destination).frames()) as frames:
                    for done in frames:
                        bar.update()
                        if stop.is_made and source.video:
                            bar.write(f"Interrupted. The first {done} frames of {source.path} are kept.", sys.stderr)
                            break
                if source.video and (faults := " and ".join(sorted(source.video.faults))):
                    raise InputError(f"{source.path} {faults}. The {done} frames that decode are kept.")
            except DiskFull:
                raise
            except (InputError, MemoryError) as error:
                failed += 1
                complain(source.path, error if isinstance(error, InputError) else "it is too large for the memory.")
            if stop.is_made:
                bar.write("Stopped. Run the command again to continue.", sys.stderr)
                sys.exit(INTERRUPTED)
    return failed


def run(args: argparse.Namespace) -> None:
    if args.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU, and PyTorch finds none.")
    args.device = args.device or ("cuda" if torch.cuda.is_available() else "cpu")
    use_threads(args.threads)
    destination = Destination(args.out, args.replace)
    stems = find_inputs(args.input, destination)
    destination.protect(list(stems))
    check_writable(args.out / CLASSES)
    job, usable = Job(args), []
    for path, stem in stems.items():
        try:
            usable.append(job.open(path, stem, destination))
        except InputError as error:
            complain(path, error)
    inputs = [each for each in usable if not destination.is_finished(each.stem, each.origin)]
    if len(inputs) < len(usable):
        print(f"{len(usable) - len(inputs)} files have their predictions already")
    if (needed := check_room(inputs, destination)) > 1e9:
        print(f"The predictions will take about {needed / 1e9:.1f} GB")
    if usable and job.predictor.network.head_names:
        destination.write_classes(class_table(job.predictor.classes), [each.stem for each in usable])

    failed = len(stems) - len(usable) + write_all(job, inputs, destination)
    if destination.removed:
        print(f"Removed {destination.removed} files that an earlier prediction left, and that no longer hold")
    print(f"Predictions for {len(stems) - failed} of {len(stems)} files: {args.out}")
    if failed:
        raise InputError(f"{failed} of {len(stems)} files failed; each is named above.")
