"""Supervision by the virtual world, or by any other labelled source."""

from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perception.config.run import AGNOSTIC, Config
from perception.config.terms import SourceDepthConfig, SourceLabelsConfig
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.geometry.warping import resize
from perception.losses.depth import depth_error, depth_weights, overshoot, slope_error
from perception.losses.segmentation import balancing_weights, enlarged_cross_entropy
from perception.models.network import Network
from perception.models.regroup import Regroup
from perception.training.terms.base import Loss, Term, class_weights
from perception.training.view import View
from perception_datasets import IGNORE, class_set, evenly_spaced
from perception_datasets.catalogue import dataset_classes

COUNTED_FRAMES = 100
"""Of a labelled folder, to find its rare classes."""
BALANCE_LIMIT = 4.0
"""How many times a rare class of a labelled folder may outweigh its commonest."""


class LabelError(nn.Module):
    """Cross-entropy in the classes that one source tells apart.

    A coarse label teaches the summed probability of the classes that it covers. A new class that the source cannot
    know counts as the class that it is part of, or else is left out of the softmax, so it is not taught away.
    """

    def __init__(self, config: Config, stream: Stream) -> None:
        super().__init__()
        classes, dataset = class_set(config.classes), stream.settings.stills
        assert dataset
        groups = classes.groups(dataset_classes(dataset, classes))
        self.regroup = Regroup(groups, len(classes))
        group_of = torch.full((IGNORE + 1,), IGNORE)
        for index, group in enumerate(groups):
            group_of[group] = index
        self.group_of = nn.Buffer(group_of, persistent=False)
        weights = class_weights(config, config.source_labels.class_weights)[[group[0] for group in groups]]
        if _is_own(stream):
            pixels = _label_counts(stream)
            weights *= balancing_weights(torch.stack([pixels[group].sum() for group in groups]), BALANCE_LIMIT)
        self.weights = nn.Buffer(weights, persistent=False)

    def forward(self, by_head: list[Tensor], labels: Tensor) -> Tensor:
        """Summed over the heads' logits, (B, H, W)."""
        labels = labels if self.regroup.is_identity else self.group_of[labels]
        first, *others = (enlarged_cross_entropy(self.regroup(logits), labels, self.weights) for logits in by_head)
        return sum(others, first)


def _is_own(stream: Stream) -> bool:
    return stream.settings.stills is not None and stream.settings.stills.name == "labelled"


def _label_counts(stream: Stream) -> Tensor:
    """Pixels by label, (256,)."""
    counts = np.zeros(IGNORE + 1)
    for index in evenly_spaced(len(stream.reader), COUNTED_FRAMES):
        labels = stream.reader.sample(index, {"labels"}, stream.settings.size).labels
        assert labels is not None
        counts += np.bincount(labels.ravel(), minlength=len(counts))
    return torch.from_numpy(counts).float()


class SourceLabels(Term):
    """Cross-entropy, summed over all heads."""

    losses = ("source_labels",)
    requires = "a source with labels, and segmentation heads"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.settings: SourceLabelsConfig = config.source_labels
        self.errors = nn.ModuleList(LabelError(config, stream) for stream in self.streams)

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_source and "labels" in stream.offers and bool(network.head_names)

    def needs(self, stream: Stream) -> set[Need]:
        return {"labels"}

    def share(self, stream: Stream) -> float:
        """A user's labelled folders are averaged apart from the other sources, so that those cannot drown them."""
        return 1 / sum(_is_own(other) == _is_own(stream) for other in self.streams)

    def forward(self, view: View) -> dict[str, Loss]:
        labels, heads = view.batch["labels"], view.step.network.head_names
        if not view.step.stage.supervise_agnostic_head:
            heads = [head for head in heads if head != AGNOSTIC] or heads
        by_head = [view.weak.logits(head) for head in heads]
        error = self.errors[self.streams.index(view.stream)](by_head, labels)
        if view.step.inspect:
            view.show("labels", "labels", labels)
            view.show("predicted", "labels", by_head[0].argmax(1))
        return {"source_labels": Loss(view.mean(error, labels != IGNORE), self.share(view.stream))}


class SourceDepth(Term):
    """MonoDEVSNet's weighted L1, at full size, as a mean over the four scales and all pixels."""

    losses: ClassVar[tuple[str, ...]] = ("source_depth",)
    requires = "a source with depth and a camera, and a depth decoder"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.settings: SourceDepthConfig = config.source_depth
        weights = class_weights(config, self.settings.class_weights, self.settings.other_weight)
        by_label = F.pad(weights, (0, IGNORE + 1 - len(weights)), value=self.settings.other_weight)
        self.by_label = torch.nn.Buffer(by_label, persistent=False)

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_source and {"depth", "camera"} <= stream.offers and network.depth is not None

    def needs(self, stream: Stream) -> set[Need]:
        by_class = self.settings.class_weights and "labels" in stream.offers
        return {"depth", "camera", "labels"} if by_class else {"depth", "camera"}

    def forward(self, view: View) -> dict[str, Loss]:
        truth, settings = view.batch["depth"], self.settings
        by_class = self.by_label[view.batch["labels"][:, None]] if "labels" in view.batch else settings.other_weight
        weights = depth_weights(truth, by_class, settings.max_depth, settings.far_weight)
        depths = torch.cat([resize(depth.reciprocal(), truth.shape[-2:]) for depth in view.depths], dim=1).reciprocal()
        error = depth_error(depths, truth, settings.max_depth, settings.error == "log").mean(1, keepdim=True)
        finest = depths[:, :1]
        if settings.too_far:
            error = error + settings.too_far * overshoot(finest, truth, settings.max_depth)
        by_image = (weights * error).mean((1, 2, 3))
        if settings.edges:
            by_image = by_image + settings.edges * slope_error(finest, truth, settings.max_depth)
        view.show("true_depth", "depth", truth[:, 0])
        return {self.losses[0]: Loss(view.partial_mean(by_image), self.share(view.stream))}
