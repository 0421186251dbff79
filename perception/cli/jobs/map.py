"""The work of map: finding the camera, building the map, writing it, and saying what it rests on."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from perception.cli.jobs.inference import (
    camera_options,
    choose_device,
    choose_head,
    choose_mask,
    choose_run,
    mention_streams,
    use_threads,
)
from perception.inference.cameras import find_camera
from perception.inference.destination import Destination
from perception.inference.predictor import Predictor
from perception.inference.writers import class_table
from perception.maps.clip import Clip
from perception.maps.cloud import VoxelCloud
from perception.maps.fusion import build_map
from perception.maps.scenery import Observer
from perception.maps.top_down import write_top_down
from perception.maps.trajectory import Trajectory
from perception.signals import INTERRUPTED, StopRequest
from perception_datasets import ClassSet, InputError
from perception_datasets.io.atomic import check_writable, writing
from perception_datasets.io.ledger import Origin
from perception_datasets.progress import progress

ENDINGS = TUM, KITTI, CLOUD, PICTURE, SUMMARY = "_path_tum.txt", "_path_kitti.txt", "_map.ply", "_map.png", "_map.json"
MOST_LISTED = 10


class MapFolder(Destination):
    """A clip's map and its predictions may share a folder, and neither removes the other."""

    def files(self, stem: str) -> list[Path]:
        return [path for ending in ENDINGS if (path := self.folder / f"{stem}{ending}").is_file()]


def run(args: argparse.Namespace) -> None:
    use_threads(args.threads)
    clip = Clip(args.input, args.video_stream or 0, args.fps)
    destination, origin = MapFolder(args.out, args.replace), Origin(clip.fingerprint(), str(clip.path.absolute()))
    destination.protect(clip.files)
    destination.check(clip.stem, origin, ENDINGS)
    check_writable(args.out / f"{clip.stem}{SUMMARY}")
    observer = load_observer(args, clip)

    with writing(args.out), ExitStack() as stack:
        args.out.mkdir(parents=True, exist_ok=True)
        cloud = VoxelCloud(args.voxel, stack.enter_context(TemporaryFile(dir=args.out)))
        with StopRequest() as stop:
            path = build_map(_frames(clip, stop), observer, cloud)
        if stop.is_made and destination.files(clip.stem):
            print("Interrupted. The earlier map is kept.", file=sys.stderr)
            sys.exit(INTERRUPTED)
        if path.is_lost[1:].all():
            raise InputError(
                f"No frame of {clip.path} could be followed from another, so there is no map. "
                "It needs frames in order, a few metres apart at most, that show a lit street."
            )
        facts = summary(path, cloud, observer.classes) | {"is_complete": not stop.is_made}
        writers: dict[str, Callable[[BinaryIO], object]] = {
            TUM: lambda file: path.write_tum(file, np.array(clip.times)),
            KITTI: path.write_kitti,
            CLOUD: cloud.write_ply,
            PICTURE: lambda file: write_top_down(file, cloud, path, observer.classes),
            SUMMARY: lambda file: file.write(json.dumps(facts, indent=2).encode()),
        }
        with destination.claiming(clip.stem, origin, ENDINGS):
            for ending, write in writers.items():
                with destination.writing(f"{clip.stem}{ending}", origin) as partial, partial.open("wb") as file:
                    write(file)

    for warning in _warnings(clip, path, observer.camera.mount_height):
        print(f"warning: {warning}", file=sys.stderr)
    print(f"A path of {path.length:.1f} m over {len(path.poses)} frames, and {cloud.count:,} points: {args.out}")
    if stop.is_made:
        print("Interrupted. The map ends at the last frame that was read.", file=sys.stderr)
        sys.exit(INTERRUPTED)


def load_observer(args: argparse.Namespace, clip: Clip) -> Observer:
    options, device = camera_options(args), choose_device(args.device)
    folder, title = choose_run(args.checkpoint)
    predictor = Predictor.load(folder, device, classes=args.classes, encoder=args.encoder)
    head = choose_head(args.head, predictor)
    found = find_camera(options, clip.size, None if clip.video else clip.files[0], predictor.config)
    if found.camera is None:
        raise InputError(f"{found.describe(clip.size)} A map needs --fov DEGREES or --camera FILE.")
    observer = Observer(predictor, found.camera, head, mask=choose_mask(args.mask))
    print(f"Mapping on {device} with {title}\n{found.describe(clip.size)}")
    if found.camera.mount_height is None:
        print("The metres are the network's alone. For better ones, give --mount_height METRES.")
    mention_streams(clip.path, clip.video, args.video_stream)
    return observer


def summary(path: Trajectory, cloud: VoxelCloud, classes: ClassSet) -> dict[str, Any]:
    return {
        "frames": len(path.poses),
        "lost_frames": path.gaps,
        "metres": round(path.length, 3),
        "metres_scaled_by_height": round(float(path.steps[path.is_scaled_by_height].sum()), 3),
        "points": cloud.count,
        "voxel": cloud.voxel,
        "classes": json.loads(class_table(classes)),
    }


def _frames(clip: Clip, stop: StopRequest) -> Iterator[NDArray[np.uint8]]:
    with progress("Mapping", len(clip), "frame") as bar:
        for frame in clip.frames():
            yield frame
            bar.update()
            if stop.is_made and len(clip.times) > 1:
                break


def _warnings(clip: Clip, path: Trajectory, mount_height: float | None) -> Iterator[str]:
    yield from (f"{clip.path} {fault}." for fault in sorted(clip.faults)[:MOST_LISTED])
    if gaps := path.gaps:
        listed = [f"{first} to {last}" if last > first else str(first) for first, last in gaps[:MOST_LISTED]]
        yield (
            f"Tracking is lost in {path.is_lost.sum()} of {len(path.poses)} frames: {', '.join(listed)}"
            f"{' and more' * (len(gaps) > MOST_LISTED)}. They repeat the pose before them, so the path may lack the "
            f"motion there. {clip.stem}{SUMMARY} lists them."
        )
    unscaled = path.steps[~path.is_scaled_by_height].sum()
    if mount_height and unscaled > max(0.1 * path.length, 1):
        yield (
            f"Over {unscaled:.0f} of the {path.length:.0f} m, no road was found about {mount_height:g} m below the "
            "camera, so the metres there are less sure. If the road is in plain view, check the camera and its height."
        )
