"""Scores the models whose logs have no scores. Results are cached, so adding a run to a comparison scores only it."""

import json
from dataclasses import replace
from pathlib import Path

import torch

from perception import runs
from perception.comparison.records import RunRecord
from perception.data.seen import load_seen
from perception.evaluation.evaluate import evaluate
from perception.evaluation.predictions import network_predictions
from perception.evaluation.validation import (
    Scores,
    ValidationSet,
    open_validation_set,
    role,
    tagged_scores,
    truth_files,
    with_mean,
)
from perception.inference.predictor import Predictor
from perception.precision import default_precision
from perception.ranks import Ranks
from perception.version import code_version
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically
from perception_datasets.io.files import read_json
from perception_datasets.io.identity import digest, stamps
from perception_datasets.storage.cache import CacheEntry


class RunScorer:
    """By the evaluation commands' default protocols. The network is loaded only if a set is not in the cache."""

    def __init__(self, record: RunRecord, device: torch.device | str, data_root: Path | None) -> None:
        self.record = record
        self.device = device
        self.config = replace(record.config, data_root=str(data_root)) if data_root else record.config
        self.predictor: Predictor | None = None

    def complete(self) -> None:
        """Adds the scores that the record lacks. A set that cannot be scored becomes a remark."""
        record = self.record
        for chosen in record.unscored:
            try:
                opened = open_validation_set(chosen, self.config, load_seen(record.folder, self.config))
                record.scores |= self._cached_scores(opened)
            except InputError as error:
                record.remarks.append(str(error))
        record.scores = with_mean(record.scores, self.config)

    def _cached_scores(self, opened: ValidationSet) -> Scores:
        run = [digest(self.record.folder / name) for name in (runs.MODEL, runs.CONFIG)]
        cache = CacheEntry(Path(self.config.cache_dir), "scores", run, code_version(), default_precision(self.device))
        files = stamps(truth_files(opened.chosen, opened.reader))
        path = cache.path(".json", role(opened.chosen), opened.frames, files)
        if not path.exists():
            write_atomically(path, json.dumps(self._scores(opened)))
        return read_json(path)

    def _scores(self, opened: ValidationSet) -> Scores:
        chosen, reader, frames = opened
        print(f"Scoring {self.record.name} on {len(frames)} images of {role(chosen)}", flush=True)
        self.predictor = self.predictor or Predictor.load(self.record.folder, self.device)
        predict = network_predictions(self.predictor, chosen, reader)
        return tagged_scores(chosen.name, evaluate(reader, predict, chosen.protocol, Ranks(), frames))
