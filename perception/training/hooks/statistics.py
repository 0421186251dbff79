"""Makes the network's running BatchNorm statistics those of all ranks, where each has seen its own part of a batch."""

import torch
from torch import nn

from perception.training.trainer import Hook, StepResult, Trainer


class PooledStatistics(Hook):
    """At every step, so that what is saved does not depend on when that is done."""

    def before_stage(self, trainer: Trainer) -> None:
        norms = [m for m in trainer.objective.network.modules() if isinstance(m, nn.BatchNorm2d) and m.training]
        self.statistics = [x for norm in norms for x in (norm.running_mean, norm.running_var) if x is not None]

    def before_update(self, trainer: Trainer, result: StepResult) -> None:
        if self.statistics and trainer.ranks.count > 1:
            means = trainer.ranks.sum(torch.cat(self.statistics)) / trainer.ranks.count
            torch.split_with_sizes_copy(means, [len(x) for x in self.statistics], out=self.statistics)
