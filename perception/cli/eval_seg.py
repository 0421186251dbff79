"""Score semantic labels: IoU per class, mIoU per target, and their mean."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path
from perception.cli.flags import OWN, evaluation_parser
from perception.config.run import AGNOSTIC
from perception.evaluation.segmentation import LABEL_PROTOCOLS


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = evaluation_parser(__doc__, "DIR", "score PNGs of Cityscapes label ids, not a run")
    add = parser.add_argument
    names = "domains of the run, or datasets such as cityscapes, kitti or camvid; alone, every target of the run"
    add("--targets", nargs="*", default=[], metavar="NAME", help=names)
    add("--classes", metavar="7|16|19|FILE", help="the classes to score in; by default the run's, or else 7")
    add(
        "--head",
        metavar="NAME",
        help=f"{AGNOSTIC} (the default, once it has trained), a target's name, or {OWN} for each its own",
    )
    add("--protocol", choices=LABEL_PROTOCOLS, default=LABEL_PROTOCOLS[0], help="mtda is the multi-target papers' own")
    add("--split", metavar="NAME", help="another split of the targets' datasets, such as test")
    add("--write", type=user_path, metavar="DIR", help="write label-id PNGs to a new folder, and score nothing")
    args = parser.parse_args(argv)
    if args.predictions and (args.head or args.write):
        parser.error("--head and --write need a run, so they do not go with --predictions")
    if args.folder and (args.targets or args.split):
        parser.error("--folder has its own frames, so it does not go with --targets or --split")
    if args.write and (args.json or args.pictures):
        parser.error("--write scores nothing, so it does not go with --json or --pictures")
    return args


main = command(parse, "perception.cli.jobs.eval_seg")
