"""Score metric depth, unscaled and median-scaled side by side."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path
from perception.cli.flags import evaluation_parser
from perception.evaluation.depth import DEPTH_PROTOCOLS


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = evaluation_parser(__doc__, "FILE.npy", "score an N x H x W array of inverse depth, not a run")
    add = parser.add_argument
    add("--kitti", action="store_true", help="score the run's KITTI list, or else the Eigen split")
    add("--split", metavar="NAME_OR_FILE", help="KITTI frames: eigen, eigen_benchmark, or a list of your own")
    add("--protocol", choices=DEPTH_PROTOCOLS, help="score this benchmark; by default the one that fits the split")
    add("--cap", type=float, metavar="METRES", help="score no farther than this; papers use 80 and 50")
    add("--frames", type=user_path, metavar="FILE", help="the frames of --predictions, in their order, one to a line")
    add("--flip", action="store_true", help="blend each prediction with that of the mirrored image")
    add("--confidence", action="store_true", help="also score the pixels of the highest depth_confidence")
    args = parser.parse_args(argv)
    if args.confidence and args.predictions:
        parser.error("--confidence needs a network, so it does not go with --predictions")
    if args.kitti and args.protocol and not args.protocol.startswith("eigen"):
        parser.error(f"--protocol {args.protocol} does not go with --kitti")
    if args.folder and (args.kitti or args.split or args.protocol):
        parser.error("--folder has its own frames and protocol, so it does not go with --kitti, --split or --protocol")
    if args.flip and args.predictions:
        parser.error("--flip runs the network twice, so it does not go with --predictions")
    if args.frames and not args.predictions:
        parser.error("--frames lists the maps of --predictions")
    return args


main = command(parse, "perception.cli.jobs.eval_depth")
