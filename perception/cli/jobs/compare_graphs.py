"""The work of compare_graphs: loading the runs, and the table. Only the table goes to the standard output."""

import argparse
import json
import re
import sys
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import onnxruntime
import torch
from tabulate import tabulate

from perception import runs
from perception.cli.jobs.inference import use_threads
from perception.export.scoring import Model, Row, SharedSet, measure, shared_sets
from perception.inference.predictor import Predictor
from perception.models.weights import lacks_encoder
from perception_datasets import size_text
from perception_datasets.io.atomic import check_writable, write_atomically


def run(args: argparse.Namespace) -> None:
    use_threads(args.threads)
    if args.json:
        check_writable(args.json)
    models = [load(name, args) for name in args.runs]
    sets, rows = shared_sets(models, args.folder, args.images), list[Row]()
    pending = [measure(model, list(dict.fromkeys(args.precisions)), sets) for model in models]
    for model, measured in zip(models, pending, strict=True):
        print(f"Exporting and scoring {model.name}", file=sys.stderr, flush=True)
        for row in measured:
            rows.append(row)
            print(f"  {row.precision}: {'refused' if row.refusal else 'done'}", file=sys.stderr, flush=True)

    print(table(rows, sets), *notes(rows, sets), sep="\n\n")
    if args.json:
        setting = {"onnxruntime": onnxruntime.__version__, "threads": torch.get_num_threads()}
        report = {**setting, "sets": [describe(each) for each in sets], "rows": [asdict(row) for row in rows]}
        write_atomically(args.json, json.dumps(report, indent=2, allow_nan=False) + "\n")


def load(name: Path, args: argparse.Namespace) -> Model:
    folder = runs.find_run(name)
    predictor = Predictor.load(folder, encoder=args.encoder if lacks_encoder(folder) else None)
    if args.data_root:
        predictor.config = replace(predictor.config, data_root=str(args.data_root))
    return Model(str(name), folder, predictor)


def table(rows: list[Row], sets: list[SharedSet]) -> str:
    labelled = [each.chosen.name for each in sets if each.has_labels]
    ranged = [each.chosen.name for each in sets if not each.has_labels]

    def cells(row: Row) -> dict[str, str]:
        found = {"Model": escaped(row.model), "Precision": row.precision}
        found |= {"Input": size_text(row.size) if row.size else "refused"}
        found |= {"MB": figure(row.megabytes, 1), "Frames/s": figure(row.frames_per_second, 2)}
        for metric, scores, names, digits in (("mIoU", row.miou, labelled, 1), ("AbsRel", row.abs_rel, ranged, 4)):
            if len(names) > 1:
                found[f"Mean {metric}"] = figure(fmean(scores.values()) if scores else None, digits)
            found |= {f"{metric} {escaped(name)}": figure(scores.get(name), digits) for name in names}
        return found

    return tabulate(map(cells, rows), "keys", tablefmt="github", disable_numparse=True)


def notes(rows: list[Row], sets: list[SharedSet]) -> list[str]:
    """Paragraphs that say what was timed and scored."""
    timing = (
        f"Frames/s: one image at a time, in onnxruntime {onnxruntime.__version__} on {torch.get_num_threads()} CPU "
        "thread(s). AbsRel is of unscaled metres. Scored through the graphs:"
    )
    lines = []
    for each in sets:
        protocol, count = each.chosen.protocol, len(each.frames)
        share = f"all {count}" if count == each.unseen else f"an evenly spaced {count} of {each.unseen}"
        metric = "mIoU" if each.has_labels else "AbsRel"
        lines.append(
            " ".join([f"{metric} {each.chosen.name}: {share} images, protocol {protocol.name}.", *each.remarks])
        )
    lines += [f"{row.model} is refused. {row.refusal}" for row in rows if row.refusal]
    return [timing, "\n".join(f"- {escaped(line)}" for line in lines)]


def describe(shared: SharedSet) -> dict[str, Any]:
    chosen = shared.chosen
    return {
        "name": chosen.name,
        "metric": "miou" if shared.has_labels else "abs_rel",
        "dataset": chosen.spec.name,
        "split": chosen.spec.split,
        "protocol": chosen.protocol.name,
        "unseen_images": shared.unseen,
        "scored": [shared.reader.keys[index] for index in shared.frames],
    }


def figure(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def escaped(text: str) -> str:
    """For Markdown, in which an underscore inside a word is plain."""
    return re.sub(r"[\\`*|<>&\[\]]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
