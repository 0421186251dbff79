"""Make a map of a clip: the camera's path in metres, one labelled point cloud, and a picture of both from above."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path
from perception.cli.flags import add_camera_flags, add_classes_flag, add_head_flag, add_run_flags, add_threads_flag


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("input", type=user_path, metavar="CLIP", help="a video, or a folder of frames")
    add("--out", type=user_path, metavar="DIR", required=True, help="the folder to write to")
    add_run_flags(parser)
    add_camera_flags(parser)
    add_classes_flag(parser)
    add("--voxel", type=float, default=0.2, metavar="METRES", help="the spacing of the cloud's points; by default 0.2")
    add("--fps", type=float, help="for timestamps; by default a video's own, or the numbers of a folder's frames")
    add("--replace", action="store_true", help="remove the map of another clip with the same name")
    add("--video_stream", type=int, metavar="N", help="of a file with several, counted from 0; by default the first")
    add("--mask", metavar="TARGET|none", help="whose mask to apply; by default that of the target with this camera")
    add_head_flag(parser)
    add("--device", choices=("cpu", "cuda"), help="by default cuda, if there is a GPU")
    add_threads_flag(parser)
    args = parser.parse_args(argv)
    if not 0.05 <= args.voxel <= 2:
        parser.error(f"--voxel is {args.voxel:g}, but it lies between 0.05 and 2 metres")
    if args.fps is not None and not 0 < args.fps < 10_000:
        parser.error(f"--fps is {args.fps:g}, but it lies between 0 and 10000")
    return args


main = command(parse, "perception.cli.jobs.map")
