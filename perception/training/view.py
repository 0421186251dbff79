"""What a term sees: one stream's batch, with the network's outputs computed on first use and then shared."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Self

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


class Mask(NamedTuple):
    """A rank's part of a mask, and how many elements it holds over all ranks."""

    where: Tensor
    size: Tensor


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
    own_losses: dict[Tag, Tensor] = field(default_factory=dict)
    """This rank's, unweighted and detached, of the streams that have made their pass. Sources go before targets."""
    own_metrics: dict[Tag, Tensor] = field(default_factory=dict)
    pictures: dict[str, Picture] = field(default_factory=dict)
    _to_sum: list[Tensor] = field(default_factory=list)

    @property
    def losses(self) -> dict[Tag, Tensor]:
        """`own_losses`, averaged over the ranks."""
        return self._averaged(self.own_losses)

    @property
    def metrics(self) -> dict[Tag, Tensor]:
        return self._averaged(self.own_metrics)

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
        return self.ranks.sum(self.in_place(stream, values))

    def in_place(self, stream: Stream, values: Tensor) -> Tensor:
        """This rank's per-image `values` in their rows of the uncut batch, among zeros."""
        whole = values.new_zeros(self.batch_size(stream), *values.shape[1:])
        whole[self.ranks.index :: self.ranks.count] = values
        return whole

    def sum_later(self, values: Tensor) -> Tensor:
        """For a term's `prepare`: a float32 tensor that holds the sum over ranks once all terms are prepared."""
        self._to_sum.append(values.to(torch.float32, copy=True))
        return self._to_sum[-1]

    def mask(self, where: Tensor) -> Mask:
        """For a term's `prepare`: `where`, as `View.partial_mean` takes it."""
        return Mask(where, self.sum_later(where.sum()))

    def exchange(self) -> None:
        """Fill in all that `sum_later` has promised, with one all-reduce."""
        if self._to_sum and self.ranks.count > 1:
            sums = self.ranks.sum(torch.cat([x.flatten() for x in self._to_sum]))
            for promised, total in zip(self._to_sum, sums.split([x.numel() for x in self._to_sum]), strict=True):
                promised.copy_(total.view_as(promised))
        self._to_sum.clear()

    def _averaged(self, own: dict[Tag, Tensor]) -> dict[Tag, Tensor]:
        return dict(zip(own, self.ranks.mean(list(own.values())), strict=True)) if own else {}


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

    def halves(self) -> tuple[Self, Self]:
        """Those of the first half of the batch, and of the second."""
        maps, levels = ([x.chunk(2) for x in each] for each in (self.maps, self.levels))
        first, second = copy.copy(self), copy.copy(self)
        for k, half in enumerate((first, second)):
            half.maps, half.levels, half._logits = [x[k] for x in maps], [x[k] for x in levels], {}
        return first, second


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
        self.log("depth_spread", self.partial_mean(depths[0].detach().log().std((1, 2, 3))))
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

    def partial_mean(self, values: Tensor, mask: Mask | None = None) -> Tensor:
        """This rank's estimate of `mean`, for which it waits for no other. The ranks' estimates average to `mean`.

        So do their gradients, if it is only scaled and added to. Without a `mask`, every image has as many `values`.
        """
        step = self.step
        if mask is not None:
            return values.float().where(mask.where, 0).sum() * step.ranks.count / mask.size.clamp(min=1)
        images = step.batch_size(self.stream)
        weight = len(range(step.ranks.index, images, step.ranks.count)) * step.ranks.count / images
        return values.float().mean() if weight == 1 else values.float().mean() * weight

    def log(self, name: str, value: Tensor) -> None:
        """Record a scalar. The log holds its mean over the ranks."""
        self.step.own_metrics[Tag(name, self.stream.name)] = value.detach()

    def show(self, name: str, kind: PictureKind, maps: Tensor) -> None:
        """Record the first of a batch of images (B, 3, H, W) or maps (B, H, W)."""
        if self.step.inspect:
            self.step.pictures[f"{self.stream.name}/{name}"] = kind, maps[0].detach()
