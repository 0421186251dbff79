"""Scores the validation sets every `eval_every` steps. The scores go to the log, and training reads none of them."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch

from perception.config.run import Config
from perception.data.seen import load_seen
from perception.evaluation.evaluate import map_frames, score_frame
from perception.evaluation.overlap import find_overlap
from perception.evaluation.predictions import network_predictions
from perception.evaluation.sets import ScoringSet
from perception.evaluation.validation import (
    Scores,
    ValidationSet,
    checked_reader,
    role,
    tagged_scores,
    validation_sets,
    with_mean,
)
from perception.inference.predictor import Predictor
from perception.models.network import Network
from perception.ranks import Ranks
from perception.training.hooks.logging import Logger
from perception.training.hooks.signals import StopOnSignal
from perception.training.trainer import Hook, StepResult, Trainer
from perception_datasets import InputError

ROUND_SECONDS = 2.0
"""How often the ranks meet while they score. So a long scoring is no stall, and a signal need not wait for its end."""


def check_validation(config: Config) -> None:
    """That `eval_every` has its data, before any is decoded or rendered."""
    if not config.eval_every:
        return
    if not (sets := validation_sets(config)):
        raise InputError("eval_every has nothing to score: no domain has `val_labels` or `val_depth` for this network.")
    for chosen in sets:
        if chosen.spec.name != "world":
            try:
                checked_reader(chosen, config)
            except InputError as error:
                raise InputError(f"{error} To train without scoring, give --eval_every null.") from None


class Validation(Hook):
    """The ranks share the frames. They score with a copy of the network, so that the one in training is only read."""

    def __init__(self, config: Config, run: Path, signals: StopOnSignal, logger: Logger | None, ranks: Ranks) -> None:
        self.config = config
        self.signals = signals
        self.logger = logger
        self.ranks = ranks
        self.sets = [self._open(chosen, run) for chosen in validation_sets(config)]

    def _open(self, chosen: ScoringSet, run: Path) -> ValidationSet:
        reader = self.ranks.main_first(partial(checked_reader, chosen, self.config))
        overlap = self.ranks.on_main(lambda: find_overlap(chosen, reader, self.config, load_seen(run, self.config)))
        return ValidationSet(chosen, reader, overlap.frames)

    def after_step(self, trainer: Trainer, result: StepResult) -> None:
        assert self.config.eval_every
        if trainer.should_stop or (trainer.step % self.config.eval_every and trainer.step < self.config.steps):
            return
        predictor = self._predictor(trainer)
        scores: Scores = {}
        with torch.compiler.set_stance("force_eager"):  # new shapes would recompile what training runs
            for each in self.sets:
                try:
                    scores |= self._score(each, predictor)
                except InputError as error:  # a curve is not worth the run
                    self.ranks.print(f"Step {trainer.step}: {role(each.chosen)} is not scored. {error}", sys.stderr)
        if scores and self.logger:
            self.logger.write(trainer.step, with_mean(scores, self.config), images={})
            self.ranks.print(f"Step {trainer.step}: {_headlines(scores)}", sys.stderr)

    def _predictor(self, trainer: Trainer) -> Predictor:
        """What loading the model of this step would give."""
        trained = trainer.objective.network
        with torch.random.fork_rng(devices=[]):
            network = Network.for_run(self.config, pretrained=False)
        state = trained.state_dict()
        buffers = [name for name, _ in trained.named_buffers() if name in state]
        # BatchNorm's statistics may differ between ranks, and the main rank's are the ones that are saved.
        network.load_state_dict(state | self.ranks.on_main(lambda: {name: state[name].cpu() for name in buffers}))
        return Predictor(network, self.config, self.ranks.device, trainer.step)

    def _score(self, validation_set: ValidationSet, predictor: Predictor) -> Scores:
        """Nothing, if a signal interrupts it."""
        chosen, reader, frames = validation_set
        score = partial(score_frame, reader, network_predictions(predictor, chosen, reader), chosen.protocol)
        seconds = min(ROUND_SECONDS, self.config.guards.stall_seconds / 4)
        results: dict[int, Any] = {}
        while remaining := [index for index in frames if index not in results]:
            if any(self.ranks.gather(self.signals.wants_stop())):
                return {}
            results |= map_frames(score, remaining, self.ranks, seconds, shows_bar=False)
        return tagged_scores(chosen.name, chosen.protocol.summarise({reader.keys[k]: results[k] for k in frames}))


def _headlines(scores: Scores) -> str:
    formats = {"val_miou": "mIoU {:.1f}", "val_abs_rel": "AbsRel {:.3f}"}
    parts = [(*tag.rsplit("/", 1), value) for tag, value in scores.items()]
    return ", ".join(f"{domain} {formats[what].format(value)}" for what, domain, value in parts if what in formats)
