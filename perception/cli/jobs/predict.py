"""The work of predict: checking every input, then writing its predictions."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from perception import runs
from perception.cli.jobs.inference import (
    camera_options,
    choose_device,
    choose_head,
    choose_mask,
    choose_run,
    mention_streams,
    mount_is_unused,
    use_threads,
)
from perception.inference.cameras import FoundCamera, find_camera
from perception.inference.destination import CLASSES, FOR_PHOTOS, FOR_VIDEOS, Destination
from perception.inference.inputs import IN_METRES, Input, check_room, find_inputs, share_out
from perception.inference.lanes import in_lanes, lane_count
from perception.inference.masks import masking_target, visible_pixels
from perception.inference.pipeline import Item, default_batch, in_background, in_threads, run_plans
from perception.inference.plans import Plan
from perception.inference.predictor import UNUSED_MOUNT, Predictor
from perception.inference.rendering import Drafted, Rendered, Renderer, steadied
from perception.inference.writers import Writer, class_table
from perception.ranks import Ranks, launched
from perception.signals import INTERRUPTED, StopRequest
from perception.version import code_version
from perception_datasets import InputError, Size, size_of, size_text
from perception_datasets.io.atomic import DiskFull, check_writable
from perception_datasets.io.identity import cache_name, fingerprint
from perception_datasets.io.photos import read_photo
from perception_datasets.io.video import is_video
from perception_datasets.progress import progress

FOR_METRES = "For metres, give --fov DEGREES or --camera FILE."
FOR_MORE = (
    "A video gives videos to watch. For one with all side by side, --save panels. "
    "For each frame's labels and depth, --save maps."
)
UNSCALED = "Their depth pictures have no scale."


class Job:
    """One call's network and settings. It says once what it finds out about each kind of image."""

    def __init__(self, args: argparse.Namespace, ranks: Ranks, folder: Path, title: str) -> None:
        self.args, self.ranks, self.options = args, ranks, camera_options(args)
        self.predictor = predictor = Predictor.load(folder, args.device, classes=args.classes, encoder=args.encoder)
        self.head = choose_head(args.head, predictor) if ranks.is_main else args.head or predictor.trained_head()
        predictor.check(args.size, self.head, args.batch)
        self.mask = choose_mask(args.mask)
        if isinstance(self.mask, str):
            visible_pixels(predictor.config, predictor.masks, self.mask, (64, 64))
        processes = f", in {ranks.count} processes," if ranks.count > 1 else ""
        ranks.print(f"Predicting on {torch.device(args.device).type}{processes} in {predictor.precision} with {title}")
        if mount_is_unused(self.options, predictor):
            ranks.print(UNUSED_MOUNT)
        self.asked = frozenset(args.save + ["ply"] * args.ply)
        self.lacking = self._lacking_kinds()
        model = fingerprint(runs.find_run(folder) / runs.MODEL), predictor.config, predictor.network.groups
        settings = self.options, self.options.calibration, args.size, self.head, self.mask, args.save, args.ply
        looks = class_table(predictor.classes), args.independent_frames
        self.recipe = cache_name(code_version(), model, looks, predictor.precision, settings)
        self.given_up: set[str] = set()
        """The stems of the inputs whose further frames are not wanted."""
        self._said: set[object] = set()

    def _lacking_kinds(self) -> set[str]:
        """Those that the run cannot give are dropped from the default, and refused when asked for."""
        lacking = set() if self.predictor.network.depth else {*IN_METRES, "heatmap"}
        lacking |= set() if self.predictor.network.head_names else {"labels", "confidence"}
        if lacking:
            reason = f"This run has no {'depth decoder' if 'depth' in lacking else 'segmentation head'}"
            if self.asked & lacking:
                raise InputError(f"{reason}, so it cannot write {', '.join(sorted(self.asked & lacking))}.")
            self.ranks.print(f"{reason}, so it writes no {'depth' if 'depth' in lacking else 'labels'}")
        return lacking

    def open(self, path: Path, stem: str, destination: Destination) -> Input:
        """All that can be checked of a file without predicting."""
        kinds = self.asked.union(self.args.save or (FOR_VIDEOS if is_video(path) else FOR_PHOTOS)) - self.lacking
        source = Input.open(path, stem, kinds, self.recipe, self.args.video_stream)
        found = self.camera(source, source.size)
        source = replace(source, kinds=kinds if found.camera else kinds - IN_METRES, found=found)
        destination.check(source.stem, source.origin, source.endings)
        mention_streams(path, source.video, self.args.video_stream)
        if source.video and not self.asked:
            self._say_once("video", FOR_MORE)
        return source

    def camera(self, source: Input, size: Size) -> FoundCamera:
        if source.found and size == source.size:
            return source.found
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

    def results(self, inputs: list[Input]) -> Generator[Item[Rendered], None, None]:
        """The frames of all `inputs` in their order, each keyed by its input."""
        batch = self.args.batch or default_batch(self.predictor.device)
        lanes = lane_count(self.predictor.device, sum(each.frames for each in inputs))
        with in_lanes(self.predictor, lanes) as forward:
            drafts = run_plans(in_background(self._planners(inputs)), forward, batch, lanes)
            if not self.args.independent_frames:
                drafts = steadied(in_background(drafts, batch))
            yield from in_threads(Renderer(self.predictor.classes).render, drafts, batch)

    def _planners(self, inputs: list[Input]) -> Generator[Item[Callable[[], Plan[Drafted]]], None, None]:
        for source in inputs:
            if source.video is None:
                read = partial(read_photo, source.path)
                yield Item(partial(self._plan, source, read, 0.0), math.prod(source.size), source)
                continue
            try:
                for frame in source.video.frames():
                    yield Item(partial(self._plan, source, frame.pixels, frame.time), math.prod(frame.size), source)
                    if source.stem in self.given_up:
                        break
            except (InputError, MemoryError) as error:
                yield Item(error, key=source)

    def _plan(self, source: Input, read: Callable[[], NDArray[np.uint8]], time: float) -> Plan[Drafted]:
        image = read()
        plan = self.predictor.plan(image, self.camera(source, size_of(image)), self.args.size, self.head, self.mask)
        plan = plan.rating_depth() if "depth_confidence" in source.kinds else plan
        return plan.then(partial(Drafted, source, time, image))

    def _say_once(self, case: object, text: str) -> None:
        if case not in self._said:
            self._said.add(case)
            tqdm.write(text)


def complain(path: Path, error: object) -> None:
    tqdm.write(f"error: {error}" if str(path) in str(error) else f"error: {path}: {error}", sys.stderr)


def write_all(job: Job, inputs: list[Input], destination: Destination, stop: StopRequest) -> int:
    """Returns how many failed. This thread writes, while others decode, run the network and encode."""
    failed = 0
    title = "Predicting" if job.ranks.count == 1 else f"Predicting (process 1 of {job.ranks.count})"
    bar = progress(title, sum(each.frames for each in inputs), "frame") if job.ranks.is_main else tqdm(disable=True)
    with bar, closing(in_background(job.results(inputs))) as results:
        for source, items in groupby(results, lambda item: item.key):
            done = 0
            try:
                with closing(Writer(source, destination).frames(items)) as frames:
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
                job.given_up.add(source.stem)
                complain(source.path, error if isinstance(error, InputError) else "it is too large for the memory.")
            if stop.is_made:
                break
            if bar.total:  # so that the time left counts no frame that will never come
                bar.total += done - source.frames
    return failed


def find_work(job: Job, stems: dict[Path, str], destination: Destination) -> tuple[list[Input], int]:
    """The inputs that are still to do, and how many cannot be used."""
    usable = []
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
    return inputs, len(stems) - len(usable)


def join_ranks(device: str | None) -> Ranks:
    chosen = choose_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Ranks(device=chosen)
    if device == "cpu":
        os.environ["ACCELERATE_USE_CPU"] = "1"
    return launched()


def run(args: argparse.Namespace) -> None:
    ranks = join_ranks(args.device)
    args.device = ranks.device
    use_threads(args.threads)
    destination = Destination(args.out, args.replace)
    stems = ranks.on_main(lambda: find_inputs(args.input, destination))
    destination.protect(list(stems))
    ranks.on_main(lambda: check_writable(args.out / CLASSES))
    folder, title = ranks.on_main(lambda: choose_run(args.checkpoint))
    job = ranks.main_first(lambda: Job(args, ranks, folder, title))
    inputs, unusable = ranks.on_main(lambda: find_work(job, stems, destination))

    with StopRequest() as stop, ranks.sync_errors():
        own_failures = write_all(job, share_out(inputs, ranks.count)[ranks.index], destination, stop)
    failures, removed, stops = zip(*ranks.gather((own_failures, destination.removed, stop.is_made)), strict=True)
    if any(stops):
        ranks.print("Stopped. Run the command again to continue.", sys.stderr)
        sys.exit(INTERRUPTED)
    if any(removed):
        ranks.print(f"Removed {sum(removed)} files that an earlier prediction left, and that no longer hold")
    failed = unusable + sum(failures)
    ranks.print(f"Predictions for {len(stems) - failed} of {len(stems)} files: {args.out}")
    if failed:
        raise InputError(f"{failed} of {len(stems)} files failed; each is named above.")
