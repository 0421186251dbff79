"""Write a run as one ONNX file, once onnxruntime has given the same results as PyTorch."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path
from perception.cli.flags import add_camera_flags, add_classes_flag, add_head_flag, add_run_flags, add_threads_flag

PRECISIONS = ("fp32", "fp16", "int8")
OUTPUTS = ("labels", "confidence", "depth", "depth_confidence", "logits")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--out", type=user_path, metavar="FILE.onnx", required=True, help="the file to write")
    add_run_flags(parser)
    add("--precision", choices=PRECISIONS, default=PRECISIONS[0], help="by default %(default)s")
    outputs = f"any of {', '.join(OUTPUTS)}; by default the first three"
    add("--outputs", nargs="+", choices=OUTPUTS, default=[], metavar="NAME", help=outputs)
    add_classes_flag(parser)
    add("--image_size", nargs=2, type=int, metavar=("W", "H"), help="of your images, to choose the graph's size")
    add_camera_flags(parser)
    add("--undistort", action="store_true", help="take the images as the camera's lens gives them")
    size = "of the network's input; wins over the choice from your images"
    add("--size", nargs=2, type=int, metavar=("W", "H"), help=size)
    add_head_flag(parser)
    add("--data_root", type=user_path, metavar="DIR", help="where the run's own frames are now; by default the run's")
    add_threads_flag(parser)
    return parser.parse_args(argv)


main = command(parse, "perception.cli.jobs.export")
