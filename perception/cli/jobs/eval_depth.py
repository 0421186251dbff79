"""The work of eval_depth: choosing the sets, scoring them, and the tables."""

import argparse
from dataclasses import replace
from typing import Any

from tabulate import tabulate

from perception.cli.jobs.evaluation import Evaluation
from perception.config.run import Config
from perception.evaluation.depth import FOLDER, GARG_CROP, DepthProtocol, mean_by_key
from perception.evaluation.evaluate import evaluate
from perception.evaluation.sets import ScoringSet, depth_benchmark, folder_sets, own_depth_sets
from perception.pictures.colours import depth_legend
from perception_datasets import InputError

PARTS = ("unscaled", "median_scaled", "scale_ratio")
HALVES = (
    "Unscaled abs_rel of each image's most confident half: {confident_half:.3f}, or {share:.2f} times that of all; "
    "of its nearest half: {nearest_half:.3f}"
)


def choose(args: argparse.Namespace, config: Config | None) -> list[ScoringSet[DepthProtocol]]:
    if args.folder:
        sets = folder_sets(args.folder, FOLDER)
    elif args.kitti or args.split or args.protocol or args.predictions:
        sets = [depth_benchmark(config, args.protocol, args.split)]
    elif not (sets := own_depth_sets(config)):
        raise InputError("No domain of this run has `val_depth`. Use --folder DIR, or --kitti for the Eigen split.")
    return sets if args.cap is None else [replace(x, protocol=x.protocol.capped(args.cap)) for x in sets]


def rules(protocol: DepthProtocol, flip: bool) -> str:
    crop = "Garg crop" if protocol.crop == GARG_CROP else "centre crop" if protocol.crop else "no crop"
    cap = f"{'cap' if protocol.caps_truth else 'predictions clipped at'} {protocol.cap:g} m"
    nearest = f"from {protocol.nearest:g} m, " if protocol.nearest else ""
    return f"Protocol {protocol.name}: {crop}, {nearest}{cap}{', flip post-processing' if flip else ''}"


def table(scores: dict[str, dict[str, float]]) -> str:
    rows = [[kind.replace("_", "-"), *scores[kind].values()] for kind in ("unscaled", "median_scaled")]
    ratio = "Scale ratio (truth / prediction): median {median:.3f}, std {std:.3f}".format(**scores["scale_ratio"])
    lines = [tabulate(rows, list(scores["unscaled"]), floatfmt=".3f"), ratio]
    if halves := scores.get("confidence"):
        lines.append(HALVES.format(**halves, share=halves["confident_half"] / halves["all"]))
    return "\n".join(lines)


def run(args: argparse.Namespace) -> None:
    job = Evaluation(args)
    sets = [job.open(chosen, flip=args.flip, confidence=args.confidence) for chosen in choose(args, job.config)]
    parts = (*PARTS, "confidence") if args.confidence else PARTS
    reports: dict[str, dict[str, Any]] = {}
    for each in sets:
        protocol = each.chosen.protocol
        if args.predictions and protocol.dataset == "cityscapes" and not args.frames:
            job.ranks.print("The maps are taken in the images' sorted order. For another, give its list as --frames.")
        scores = evaluate(each.reader, each.predict, protocol, job.ranks, each.overlap.frames)._asdict()
        job.ranks.print(f"\n{each.headline}\n{rules(protocol, args.flip)}\n{table(scores)}")
        settings = {key: getattr(protocol, key) for key in ("name", "crop", "nearest", "cap", "caps_truth")}
        settings |= {"flip": args.flip, **each.describe(), **job.origin}
        reports[each.chosen.name] = {"protocol": settings} | {part: scores[part] for part in parts}

    report, *others = reports.values()
    if others:
        mean = {part: mean_by_key([each[part] for each in reports.values()]) for part in parts}
        job.ranks.print(f"\nMean of {', '.join(reports)}\n{table(mean)}")
        report = {"protocol": {"name": "mean", "of": list(reports), **job.origin}, **mean, "sets": reports}
    job.save(report, sets, depth_legend())
