"""Score semantic labels: IoU per class, mIoU per target, and their mean."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tabulate import SEPARATING_LINE, tabulate

from perception.cli.common import clear_errors, user_path
from perception.cli.evaluation import Evaluation, OpenSet, evaluation_parser
from perception.config.class_file import load_classes
from perception.config.run import AGNOSTIC
from perception.evaluation.evaluate import evaluate
from perception.evaluation.saved import write_label_ids
from perception.evaluation.segmentation import LABEL_PROTOCOLS, LabelScores, label_protocol
from perception.evaluation.sets import LABEL_SETS, folder_sets, label_sets
from perception.pictures.colours import label_legend
from perception_datasets import ClassSet, InputError, size_text

OWN = "own"


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = evaluation_parser(__doc__, "DIR", "score PNGs of Cityscapes label ids, not a run")
    add = parser.add_argument
    names = f"domains of the run, or any of {', '.join(LABEL_SETS)}; alone, every target of the run"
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


def write(job: Evaluation, sets: list[OpenSet], folder: Path) -> None:
    # The files are named like the images, so writing into a dataset would replace those.
    if job.ranks.on_main(lambda: folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. --write takes a new folder.")
    for chosen, reader, predict, _ in sets:
        write_label_ids(reader, predict, chosen.protocol.classes, folder / chosen.name, job.ranks)
        job.ranks.print(f"Label ids: {folder / chosen.name}")


def table(targets: dict[str, LabelScores], classes: ClassSet) -> str:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}"

    columns = targets.values()
    rows = [
        *([name, *(cell(column.iou[name]) for column in columns)] for name in classes.names),
        SEPARATING_LINE,
        ["mIoU", *(cell(column.miou) for column in columns)],
        ["classes averaged", *(sum(x is not None for x in column.iou.values()) for column in columns)],
    ]
    return tabulate(rows, ["IoU, %", *targets], disable_numparse=True, colalign=["left"] + ["right"] * len(targets))


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    job = Evaluation(args)
    protocol = label_protocol(load_classes(args.classes) if args.classes else job.classes, args.protocol)
    classes = protocol.classes
    # The base, runs adapted from it, and classes of one's own sum probabilities, as prediction does. For the built-in
    # sets, other runs keep the papers' rule, under which the likeliest class stands for the one that covers it.
    if job.predictor and args.classes and (job.predictor.config.model.input or classes.name == "own"):
        job.predictor.use_classes(classes)
    is_default = args.head is None
    if job.predictor and is_default:
        args.head = job.predictor.trained_head()
        if args.head != AGNOSTIC:
            job.ranks.print(f"This run has not yet trained its {AGNOSTIC} head, so the targets' own heads label.")
            args.head = OWN
    sets = []
    for chosen in (
        folder_sets(args.folder, protocol)
        if args.folder
        else label_sets(job.config, protocol, args.targets, args.split)
    ):
        head = args.head if args.head != OWN else None if is_default else chosen.name
        sets.append(job.open(chosen, not args.write, head=head))
        job.ranks.print(sets[-1].headline)
    if args.write:
        return write(job, sets, args.write)

    targets = {x.chosen.name: evaluate(x.reader, x.predict, protocol, job.ranks, x.overlap.frames) for x in sets}
    for name, scores in targets.items():
        if (void := scores.void_share) > 0:
            hint = " Files must hold label ids, not train ids." if args.predictions and void > 0.1 else ""
            job.ranks.print(f"{name}: {void:.2%} of scored pixels are predicted void, which is a miss.{hint}")
    if (
        job.config
        and not (args.targets or args.folder)
        and (left := [n for n in job.config.targets if n not in targets])
    ):
        job.ranks.print(f"Not scored, for want of `val_labels`: {', '.join(left)}")

    size = size_text(protocol.size) if protocol.size else "their own size"
    head = f", {args.head} head" if args.head else ""
    mean = float(np.mean([scores.miou for scores in targets.values()]))
    job.ranks.print(f"\nProtocol {protocol.name}: class set {classes.name}, labels at {size}{head}")
    job.ranks.print(f"{table(targets, classes)}\nMean mIoU: {mean:.1f}")

    settings = {"name": protocol.name, "classes": classes.name, "size": protocol.size, "head": args.head}
    frames = {each.chosen.name: each.describe() for each in sets}
    figures = {name: {"miou": x.miou, "iou": x.iou, "images": x.images} for name, x in targets.items()}
    report = {"protocol": {**settings, **job.origin, "sets": frames}, "targets": figures, "mean_miou": mean}
    job.save(report, sets, label_legend(classes))
