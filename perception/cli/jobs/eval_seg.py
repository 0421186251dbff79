"""The work of eval_seg: choosing the sets and the head, scoring them, and the table."""

import argparse
from pathlib import Path

import numpy as np
from tabulate import SEPARATING_LINE, tabulate

from perception.cli.flags import OWN
from perception.cli.jobs.evaluation import Evaluation, OpenSet
from perception.config.class_file import load_classes
from perception.config.run import AGNOSTIC
from perception.evaluation.evaluate import NetworkPredictions, evaluate
from perception.evaluation.saved import write_label_ids
from perception.evaluation.segmentation import LabelScores, label_protocol
from perception.evaluation.sets import folder_sets, label_sets
from perception.pictures.colours import label_legend
from perception_datasets import InputError, size_text


def write(job: Evaluation, sets: list[OpenSet], folder: Path) -> None:
    # The files are named like the images, so writing into a dataset would replace those.
    if job.ranks.on_main(lambda: folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. --write takes a new folder.")
    for chosen, reader, predict, _ in sets:
        assert isinstance(predict, NetworkPredictions)
        write_label_ids(reader, predict, chosen.protocol.classes, folder / chosen.name, job.ranks)
        job.ranks.print(f"Label ids: {folder / chosen.name}")


def table(targets: dict[str, LabelScores]) -> str:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}"

    columns = targets.values()
    names = dict.fromkeys(name for column in columns for name in column.iou)
    rows = [
        *([name, *(cell(column.iou.get(name)) for column in columns)] for name in names),
        SEPARATING_LINE,
        ["mIoU", *(cell(column.miou) for column in columns)],
        ["classes averaged", *(sum(x is not None for x in column.iou.values()) for column in columns)],
    ]
    return tabulate(rows, ["IoU, %", *targets], disable_numparse=True, colalign=["left"] + ["right"] * len(targets))


def run(args: argparse.Namespace) -> None:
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
        if (own := chosen.protocol.classes).names != classes.names:
            job.ranks.print(f"{chosen.name}: its labels give only {len(own)} classes, so it is scored in those.")
    if args.write:
        return write(job, sets, args.write)

    targets = {
        x.chosen.name: evaluate(x.reader, x.predict, x.chosen.protocol, job.ranks, x.overlap.frames) for x in sets
    }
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
    job.ranks.print(f"{table(targets)}\nMean mIoU: {mean:.1f}")

    settings = {"name": protocol.name, "classes": classes.name, "size": protocol.size, "head": args.head}
    frames = {each.chosen.name: each.describe() | {"classes": each.chosen.protocol.classes.name} for each in sets}
    figures = {name: {"miou": x.miou, "iou": x.iou, "images": x.images} for name, x in targets.items()}
    report = {"protocol": {**settings, **job.origin, "sets": frames}, "targets": figures, "mean_miou": mean}
    job.save(report, sets, label_legend(classes))
