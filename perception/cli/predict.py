"""Predict labels and metric depth for an image, a video, or a folder of them."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path
from perception.cli.flags import add_camera_flags, add_classes_flag, add_head_flag, add_run_flags, add_threads_flag
from perception.inference.destination import ENDINGS, FOR_PHOTOS, FOR_VIDEOS


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("input", type=user_path, metavar="INPUT", help="an image, a video, or a folder with its sub-folders")
    add("--out", type=user_path, metavar="DIR", required=True, help="the folder to write to")
    add_run_flags(parser)
    add_camera_flags(parser)
    add_classes_flag(parser)
    add("--ply", action="store_true", help="also write a labelled point cloud")
    usual = f"by default {' '.join(FOR_PHOTOS)}, or for a video {' '.join(FOR_VIDEOS)}"
    add("--save", nargs="+", choices=ENDINGS, default=[], metavar="KIND", help=f"of {', '.join(ENDINGS)}; {usual}")
    add("--replace", action="store_true", help="remove the predictions of other inputs with the same names")
    add("--video_stream", type=int, metavar="N", help="of a file with several, counted from 0; by default the first")
    add("--independent_frames", action="store_true", help="do not reduce the flicker of the videos to watch")
    add("--mask", metavar="TARGET|none", help="whose mask to apply; by default that of the target with this camera")
    add("--size", nargs=2, type=int, metavar=("W", "H"), help="the network's input; by default the run chooses")
    add_head_flag(parser)
    add("--device", choices=("cpu", "cuda"), help="by default cuda, if there is a GPU")
    add("--batch", type=int, metavar="N", help="images in one pass of the network; by default 1, or 8 on a GPU")
    add_threads_flag(parser)
    args = parser.parse_args(argv)
    args.size = args.size and tuple(args.size)
    return args


main = command(parse, "perception.cli.jobs.predict")
