"""What eval_depth and eval_seg share: whose predictions they score, and how they report."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from perception import runs
from perception.cli.jobs.inference import camera_options, choose_run, mount_is_unused, use_threads
from perception.config.load import data_root
from perception.config.run import Config
from perception.data.seen import Seen, load_seen
from perception.evaluation.depth import DepthProtocol
from perception.evaluation.evaluate import PredictFrame
from perception.evaluation.overlap import Overlap, find_overlap
from perception.evaluation.predictions import network_predictions
from perception.evaluation.saved import saved_predictions
from perception.evaluation.sets import ScoringSet
from perception.inference.predictor import UNUSED_MOUNT, Predictor
from perception.pictures.colours import Legend, colour_depth, colour_labels, colour_true_depth
from perception.pictures.sheet import Row, save_sheet
from perception.ranks import launched
from perception_datasets import InputError, Reader, class_set, evenly_spaced, size_of, size_text
from perception_datasets.io.atomic import check_writable, write_atomically

EXAMPLES = 4
"""Frames of each set on the sheet."""


class OpenSet(NamedTuple):
    """A set that is ready to be scored. All are opened first, so that a missing one fails early."""

    chosen: ScoringSet
    reader: Reader
    predict: PredictFrame
    overlap: Overlap

    @property
    def headline(self) -> str:
        spec = self.chosen.spec
        origin = spec.root if spec.name == "folder" else spec.title
        size = f", run at {size_text(self.chosen.size)}" if self.chosen.size else ""
        lines = [f"{len(self.overlap.frames)} images of {origin}{size}", *self.overlap.remarks]
        return "\n".join(f"{self.chosen.name}: {line}" for line in lines)

    def describe(self) -> dict[str, Any]:
        """Its part of the JSON's `protocol`."""
        spec = self.chosen.spec
        return {"dataset": spec.name, "split": spec.split, **self.overlap.describe(), "input_size": self.chosen.size}

    def examples(self) -> Iterator[Row]:
        protocol = self.chosen.protocol
        for index in (self.overlap.frames[k] for k in evenly_spaced(len(self.overlap.frames), EXAMPLES)):
            truth = protocol.truth(self.reader, index)
            predicted = self.predict(index, size_of(truth))
            if isinstance(protocol, DepthProtocol):
                metres = predicted[0] if predicted.ndim == 3 else predicted
                pictures = [colour_depth(metres), colour_true_depth(np.where(protocol.scored(truth), truth, 0))]
            else:
                pictures = [colour_labels(labels, protocol.classes) for labels in (predicted, truth)]
            caption = f"{self.chosen.name}: {self.reader.keys[index]}"
            yield [(caption, self.reader.image(index)), ("prediction", pictures[0]), ("truth", pictures[1])]


class Evaluation:
    """One call of either command, on one rank. Only the main rank prints and writes."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.ranks = args, launched()
        use_threads(args.threads)
        if args.pictures and args.pictures.suffix.lower() != ".png":
            raise InputError(f"--pictures takes the name of a .png file, not {args.pictures}.")
        with self.ranks.sync_errors():
            for path in filter(None, (args.json, args.pictures)):
                check_writable(path)
        self.predictor: Predictor | None = None
        self.camera = camera_options(args)
        self.origin = {"predictions": str(args.predictions)}
        title = f"the predictions: {args.predictions}"
        if not args.predictions:
            run, title = self.ranks.on_main(lambda: choose_run(args.checkpoint))
            with self.ranks.sync_errors():
                self.predictor = Predictor.load(run, self.ranks.device, encoder=args.encoder)
            self.run = run
            self.origin = {"run": "base" if run == runs.BASE else str(run)}
        self.config = self.predictor.config if self.predictor else None
        self.classes = self.predictor.classes if self.predictor else class_set(Config.classes)
        self.ranks.print(f"Scoring {title}")
        if self.predictor and mount_is_unused(self.camera, self.predictor):
            self.ranks.print(UNUSED_MOUNT)

    @cached_property
    def seen(self) -> Seen:
        assert self.config
        return load_seen(self.run, replace(self.config, data_root=str(self.args.data_root or data_root(self.config))))

    def open(self, chosen: ScoringSet, is_scored: bool = True, **options: Any) -> OpenSet:
        """`options` are those of `network_predictions`."""
        reader = self.ranks.main_first(lambda: chosen.open(self.config, self.args.data_root))
        predict: PredictFrame
        with self.ranks.sync_errors():
            if self.predictor:
                predict = network_predictions(self.predictor, chosen, reader, options=self.camera, **options)
            else:
                predict = saved_predictions(self.args.predictions, chosen, reader, getattr(self.args, "frames", None))
        overlap = Overlap(list(range(len(reader))), [])
        if (config := self.config) and is_scored:
            overlap = self.ranks.on_main(lambda: find_overlap(chosen, reader, config, self.seen))
        return OpenSet(chosen, reader, predict, overlap)

    def save(self, report: dict[str, Any], sets: list[OpenSet], legend: Legend) -> None:
        """Writes the files that were asked for."""
        with self.ranks.sync_errors():
            if self.ranks.is_main and (path := self.args.json):
                write_atomically(path, json.dumps(report, indent=2, allow_nan=False) + "\n")
                print(f"Scores: {path}")
            if self.ranks.is_main and (path := self.args.pictures):
                save_sheet(path, [row for each in sets for row in each.examples()], legend)
                print(f"Pictures: {path}")
