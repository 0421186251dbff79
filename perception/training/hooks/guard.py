"""Skips a step that is not finite, and stops a run that has diverged or collapsed."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from perception.config.run import Guards
from perception.errors import TrainingError
from perception.training.trainer import Hook, StepResult, Trainer
from perception.training.view import Step, Tag

NON_FINITE = "non-finite"


class Collapse(NamedTuple):
    shows_in: Callable[[float], bool]
    diagnosis: str


COLLAPSES = {
    "depth_spread": Collapse(
        lambda deviation: deviation < 0.01,  # log depth varies by about 1 in a street
        "depth on {stream} has been constant for {steps} steps. Its sigmoid has probably saturated: "
        "lower the rates or the sfm weight, and check that the video's camera moves.",
    ),
    "metres_per_frame": Collapse(
        lambda metres: metres > 100,
        "the poses of {stream} have been absurd for {steps} steps, so SfM teaches nothing. Lower rates.terms.",
    ),
    "pseudo_top_share": Collapse(
        lambda share: share > 0.98,
        "the pseudo-labels of {stream} have been one class for {steps} steps. "
        "Lengthen the warm-up or coast.refresh_every, or lower the pseudo_labels weight.",
    ),
}
"""By the metric that shows each."""


class Guard(Hook):
    """It reads only values that all ranks share, so they act as one."""

    def __init__(self, limits: Guards, streaks: Mapping[str, int]) -> None:
        self.limits = limits
        self.streaks = dict(streaks)
        """For each symptom, how many steps in a row have shown it."""

    @property
    def is_healthy(self) -> bool:
        return not any(self.streaks.values())

    def before_stage(self, trainer: Trainer) -> None:
        norms = [m for m in trainer.objective.modules() if m.training and getattr(m, "track_running_stats", False)]
        self.statistics = [buffer for norm in norms for buffer in norm.buffers(recurse=False)]
        self.earlier_statistics = [buffer.clone() for buffer in self.statistics]

    def before_forward(self, step: Step) -> None:
        if step.micro_batch == 0:
            _copy(self.earlier_statistics, self.statistics)

    def before_update(self, trainer: Trainer, result: StepResult) -> None:
        losses = [f"loss_{tag}" for tag, value in result.losses.items() if not math.isfinite(value)]
        metrics = [str(tag) for tag, value in result.metrics.items() if not math.isfinite(value)]
        if losses or metrics:
            result.is_skipped = True
            self._skip(trainer, ", ".join(losses or metrics))
        else:
            self.check_collapse(trainer.step + 1, result.metrics)

    def check_collapse(self, step: int, metrics: Mapping[Tag, float]) -> None:
        shown = [tag for tag, value in metrics.items() if tag.name in COLLAPSES and COLLAPSES[tag.name].shows_in(value)]
        # Built anew, so that a symptom which the next stage does not measure ends with its own.
        self.streaks = {str(tag): self.streaks.get(str(tag), 0) + 1 for tag in shown}
        for tag in shown:
            if self.streaks[str(tag)] >= self.limits.patience:
                diagnosis = COLLAPSES[tag.name].diagnosis.format(stream=tag.stream, steps=self.limits.patience)
                raise TrainingError(f"Step {step}: {diagnosis}")

    def _skip(self, trainer: Trainer, culprits: str) -> None:
        self.streaks[NON_FINITE] = self.streaks.get(NON_FINITE, 0) + 1
        if self.streaks[NON_FINITE] >= self.limits.max_skipped:
            raise TrainingError(
                f"Step {trainer.step + 1}: {culprits} is not finite, as in the {self.limits.max_skipped - 1} skipped "
                "steps before it. Lower the rates or that weight, or check the domain's files with "
                "perception-check-data. The last checkpoint is intact."
            )
        # The forward passes have already changed BatchNorm's statistics.
        _copy(self.statistics, self.earlier_statistics)
        trainer.ranks.print(f"Step {trainer.step + 1} is skipped: {culprits} is not finite.", sys.stderr)


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    """A GPU copies many tensors in one launch, if they are of one type."""
    for dtype in {source.dtype for source in sources}:
        torch._foreach_copy_([x for x in targets if x.dtype == dtype], [x for x in sources if x.dtype == dtype])
