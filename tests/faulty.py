"""Terms for tests, added the way a user adds one: through `extra_terms`."""

import os
import time
from dataclasses import dataclass

import torch

from perception.training.terms.base import Loss, Term


class Noise(Term):
    """Draws from the global random state, as dropout does."""

    losses = ("noise",)
    requires = "a source"

    def takes(self, stream, network):
        return stream.is_source

    def forward(self, view):
        return {"noise": Loss(view.mean(view.weak.bottleneck * torch.randn_like(view.weak.bottleneck)))}


class Poison(Noise):
    """Not finite on the last rank, at the steps listed in $POISONED."""

    losses = ("poison",)

    def forward(self, view):
        step = view.step
        struck = str(step.index + 1) in os.environ["POISONED"].split() and step.ranks.index == step.ranks.count - 1
        return {"poison": Loss(view.mean(view.weak.bottleneck * (torch.nan if struck else 0)))}


class Silent(Noise):
    """Has nothing to say about the step's last stream."""

    losses = ("silent",)

    def takes(self, stream, network):
        return not stream.is_source

    def forward(self, view):
        return {}


class Collapse(Noise):
    """Forces constant depth, and one class."""

    losses = ("collapse",)

    def prepare(self, step):
        for last in (*step.network.depth.predict, *(head[-1] for head in step.network.heads.values())):
            last.weight.zero_()

    def forward(self, view):
        return {}


class Constant(Noise):
    """Reports its own settings."""

    losses = ("constant",)

    @dataclass
    class Settings:
        value: float = 1.0
        sign: int = 1

    def forward(self, view):
        return {"constant": Loss(0 * view.weak.bottleneck.sum() + self.settings.sign * self.settings.value)}


class Forgetful(Term):
    """It reads depth without asking for the camera."""

    losses = ("forgetful",)
    requires = "any stream"

    def takes(self, stream, network):
        return True

    def forward(self, view):
        return {"forgetful": Loss(view.mean(view.depths[0]))}


class Stall(Noise):
    """From its second step on, the last rank's loader hangs for 10 s, and then dies."""

    losses = ("stall",)

    def forward(self, view):
        ranks = view.step.ranks
        if ranks.index == ranks.count - 1:
            view.stream.reader.sample = lambda *_: time.sleep(10) or os._exit(1)
        return {}
