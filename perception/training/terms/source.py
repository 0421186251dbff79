"""Supervision by the virtual world, or by any other labelled source."""

import torch
import torch.nn.functional as F

from perception.config.run import AGNOSTIC, Config
from perception.config.terms import SourceDepthConfig, SourceLabelsConfig
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.geometry.warping import resize
from perception.losses.depth import depth_error, depth_weights, overshoot, slope_error
from perception.losses.segmentation import cross_entropy
from perception.models.network import Network
from perception.training.terms.base import Loss, Term, class_weights
from perception.training.view import View
from perception_datasets import IGNORE


class SourceLabels(Term):
    """Cross-entropy, summed over all heads."""

    losses = ("source_labels",)
    requires = "a source with labels, and segmentation heads"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.settings: SourceLabelsConfig = config.source_labels
        self.by_class = torch.nn.Buffer(class_weights(config, self.settings.class_weights), persistent=False)

    def takes(self, stream: Stream, network: Network) -> bool:
        return "labels" in stream.offers and bool(network.head_names)

    def needs(self, stream: Stream) -> set[Need]:
        return {"labels"}

    def forward(self, view: View) -> dict[str, Loss]:
        labels, heads = view.batch["labels"], view.step.network.head_names
        if not view.step.stage.supervise_agnostic_head:
            heads = [head for head in heads if head != AGNOSTIC] or heads
        errors = [cross_entropy(resize(view.weak.logits(h), labels.shape[-2:]), labels, self.by_class) for h in heads]
        view.show("labels", "labels", labels)
        view.show("predicted", "labels", view.weak.logits(heads[0]).argmax(1))
        return {"source_labels": Loss(view.mean(torch.stack(errors).sum(0), labels != IGNORE), self.share(view.stream))}


class SourceDepth(Term):
    """MonoDEVSNet's weighted L1, at full size, as a mean over the four scales and all pixels."""

    losses = ("source_depth",)
    requires = "a source with depth and a camera, and a depth decoder"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.settings: SourceDepthConfig = config.source_depth
        weights = class_weights(config, self.settings.class_weights, self.settings.other_weight)
        by_label = F.pad(weights, (0, IGNORE + 1 - len(weights)), value=self.settings.other_weight)
        self.by_label = torch.nn.Buffer(by_label, persistent=False)

    def takes(self, stream: Stream, network: Network) -> bool:
        return {"depth", "camera"} <= stream.offers and network.depth is not None

    def needs(self, stream: Stream) -> set[Need]:
        by_class = self.settings.class_weights and "labels" in stream.offers
        return {"depth", "camera", "labels"} if by_class else {"depth", "camera"}

    def forward(self, view: View) -> dict[str, Loss]:
        truth, settings = view.batch["depth"], self.settings
        by_class = self.by_label[view.batch["labels"][:, None]] if "labels" in view.batch else settings.other_weight
        weights = depth_weights(truth, by_class, settings.max_depth, settings.far_weight)
        depths = [1 / resize(1 / depth, truth.shape[-2:]) for depth in view.depths]
        errors = [depth_error(depth, truth, settings.max_depth, settings.error == "log") for depth in depths]
        loss = view.mean(weights * torch.stack(errors).mean(0))
        if settings.too_far:
            loss = loss + settings.too_far * view.mean(weights * overshoot(depths[0], truth, settings.max_depth))
        if settings.edges:
            loss = loss + settings.edges * view.mean(slope_error(depths[0], truth, settings.max_depth))
        view.show("true_depth", "depth", truth[:, 0])
        return {"source_depth": Loss(loss, self.share(view.stream))}
