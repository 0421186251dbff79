"""What a term sees: one stream's batch, with the network's outputs computed on first use and then shared."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from perception.config.run import Stage
from perception.data.batches import StreamBatches
from perception.data.sampling import BatchShard
from perception.data.streams import Stream
from perception.models.network import Network
from perception.models.style import Style
from perception.ranks import Ranks
from perception_datasets import InputError

PictureKind = Literal["image", "labels", "depth", "unit"]
Picture = tuple[PictureKind, Tensor]


class Tag(NamedTuple):
    """Names a logged value. It is written as `name/stream`."""

    name: str
    stream: str

    def __str__(self) -> str:
        return f"{self.name}/{self.stream}"


@dataclass
class Step:
    """What all streams share in one optimiser step, or in one micro-batch of it when gradients accumulate."""

    index: int
    """Optimiser steps since the start of the run."""
    in_stage: int
    """Optimiser steps since the start of the stage."""
    stage: Stage
    network: Network
    batches: StreamBatches
    ranks: Ranks
    shard: BatchShard
    micro_batch: int
    inspect: bool = False
    """Whether pictures are wanted."""
    losses: dict[Tag, Tensor] = field(default_factory=dict)
    """Unweighted and detached, of the streams that have made their pass. Sources go before targets."""
    metrics: dict[Tag, Tensor] = field(default_factory=dict)
    pictures: dict[str, Picture] = field(default_factory=dict)

    @property
    def is_last_micro_batch(self) -> bool:
        return self.micro_batch == self.shard.micro_batches - 1

    def weighs(self, loss: str) -> bool:
        return self.stage.weights.get(loss, 0) > 0

    def batch_size(self, stream: Stream) -> int:
        """Over all ranks."""
        return len(self.shard.rows(stream.batch, self.micro_batch))

    def all_gather(self, stream: Stream, values: Tensor) -> Tensor:
        """Per-image `values` (B, ...) from all ranks, in the order of the stream's uncut batch."""
        whole = values.new_zeros(self.batch_size(stream), *values.shape[1:])
        whole[self.ranks.index :: self.ranks.count] = values
        return self.ranks.sum(whole)


class Outputs:
    """One encoder pass, and whatever is decoded from it."""

    def __init__(
        self, network: Network, image: Tensor, style: Style | None = None, features: Tensor | None = None
    ) -> None:
        self.network = network
        encoder = network.encoder
        self.maps = encoder(image, style) if features is None else encoder.from_features(image, features)
        self._logits: dict[str, Tensor] = {}

    @property
    def bottleneck(self) -> Tensor:
        """The last map of the network's `trunk`."""
        return self.levels[-1] if self.network.encoder.is_frozen else self.maps[-1]

    @cached_property
    def levels(self) -> list[Tensor]:
        return self.network.pyramid(self.maps)

    def logits(self, head: str) -> Tensor:
        if head not in self._logits:
            self._logits[head] = self.network.segment(self.levels, head)
        return self._logits[head]


class View:
    def __init__(self, step: Step, stream: Stream) -> None:
        self.step = step
        self.stream = stream
        self.batch = step.batches[stream]
        self.weighted_losses: dict[str, Tensor] = {}

    @cached_property
    def weak(self) -> Outputs:
        """Of the lightly augmented image."""
        return Outputs(self.step.network, self.batch["image"], features=self.batch.get("features"))

    @cached_property
    def strong(self) -> Outputs:
        """Of the heavily augmented one, for a term that `needs` it."""
        return Outputs(self.step.network, self.batch["strong"])

    @cached_property
    def depths(self) -> list[Tensor]:
        """Of the weak view: metres at four scales."""
        if self.step.network.depth is None or "camera" not in self.batch:
            raise InputError(f'Depth on {self.stream.name} needs a depth decoder, and "camera" in the term\'s `needs`.')
        size = self.batch["image"].shape[-2:]
        depths = self.step.network.depth(self.weak.levels, self.batch["camera"], size, self.batch["mount"])
        self.log("depth_spread", self.mean(depths[0].detach().log().std((1, 2, 3))))
        self.show("depth", "depth", depths[0][:, 0])
        return depths

    def mean(self, values: Tensor, where: Tensor | None = None) -> Tensor:
        """The mean over all ranks' `values`, or over those `where` a mask holds; 0 if there are none.

        Sums and counts are pooled, so neither the value nor, once DDP has averaged it, the gradient depends
        on how the batch was cut.
        """
        values = values.float()
        total = values.sum() if where is None else values.where(where, 0).sum()
        count = total.new_full((), values.numel()) if where is None else where.sum().float()
        pooled_total, pooled_count = self.step.ranks.sum(torch.stack([total, count]))
        own_gradient = (total - total.detach()).nan_to_num() * self.step.ranks.count
        return (pooled_total + own_gradient) / pooled_count.clamp(min=1)

    def log(self, name: str, value: Tensor) -> None:
        """Record a scalar that all ranks agree on, such as one from `mean`."""
        self.step.metrics[Tag(name, self.stream.name)] = value.detach()

    def show(self, name: str, kind: PictureKind, maps: Tensor) -> None:
        """Record the first of a batch of images (B, 3, H, W) or maps (B, H, W)."""
        if self.step.inspect:
            self.step.pictures[f"{self.stream.name}/{name}"] = kind, maps[0].detach()
