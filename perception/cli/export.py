"""Write a run as one ONNX file, once onnxruntime has given the same results as PyTorch."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path
from perception.cli.flags import add_classes_flag, add_focal_flags, add_head_flag, add_run_flags


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--out", type=user_path, metavar="FILE.onnx", required=True, help="the file to write")
    add_run_flags(parser)
    add_classes_flag(parser)
    add("--image_size", nargs=2, type=int, metavar=("W", "H"), help="of your images, to choose the graph's size")
    add_focal_flags(parser)
    add(
        "--size",
        nargs=2,
        type=int,
        metavar=("W", "H"),
        help="of the graph's image; wins over the choice from your images",
    )
    add_head_flag(parser)
    return parser.parse_args(argv)


main = command(parse, "perception.cli.jobs.export")
