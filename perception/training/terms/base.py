"""The interface of a loss term."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from perception.config.run import Config
from perception.config.validation import validated
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.models.network import Network
from perception.training.view import Step, View
from perception_datasets import InputError, class_set


class UnusableTerm(InputError):
    """No stream of the run can feed a term."""


class Loss(NamedTuple):
    """`value` is logged as it is. The stage's weight, times `factor`, times `value`, is minimised."""

    value: Tensor
    factor: Tensor | float = 1.0


class Term(nn.Module):
    """One or more losses that are computed together.

    Submodules are trained at `rates.terms` and checkpointed, but not deployed. Do not keep `network` as one.
    """

    losses: ClassVar[tuple[str, ...]]
    """The names that stages give weights to. Any other loss that `forward` returns weighs 1."""
    requires: ClassVar[str]
    """Completes the error "this term needs ..."."""
    Settings: ClassVar[type | None] = None
    """A dataclass of an extra term's own settings. `self.settings` holds them, from the config's `terms`."""

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__()
        self.settings = self.read_settings(config)
        self.streams = [stream for stream in streams if self.takes(stream, network)]
        if not self.streams:
            raise self.unusable()

    @classmethod
    def read_settings(cls, config: Config) -> Any:
        name = cls.losses[0]
        return cls.Settings and validated(cls.Settings, config.terms.get(name, {}), f"terms.{name}")

    def takes(self, stream: Stream, network: Network) -> bool:
        """Whether `forward` is called on this stream."""
        raise NotImplementedError

    def needs(self, stream: Stream) -> set[Need]:
        """What that stream's batches must hold besides the image."""
        return set()

    def prepare(self, step: Step) -> None:
        """Called without gradients before the step's first pass, for what must cross between streams or ranks."""

    def forward(self, view: View) -> dict[str, Loss]:
        """Average with `view.mean` or `view.partial_mean`, and take the same branches on every rank."""
        raise NotImplementedError

    def unusable(self) -> InputError:
        return UnusableTerm(f"A stage gives weight to {' or '.join(self.losses)}, which needs {self.requires}.")

    def share(self, stream: Stream) -> float:
        """The factor that averages a loss over this term's sources, or over its targets."""
        return 1 / sum(other.is_source == stream.is_source for other in self.streams)


def class_weights(config: Config, by_name: Mapping[str, float], others: float = 1.0) -> Tensor:
    """One weight per class, (K,)."""
    names = class_set(config.classes).names
    if unknown := set(by_name) - set(names):
        raise InputError(f"class_weights names {sorted(unknown)}, but the classes are {', '.join(names)}.")
    return torch.tensor([by_name.get(name, others) for name in names], dtype=torch.float32)
