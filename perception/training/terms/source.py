"""Supervision by the virtual world, or by any other labelled source."""

import torch
import torch.nn.functional as F

from perception.config.run import AGNOSTIC, Config
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.geometry.warping import resize
from perception.losses.depth import depth_error, depth_weights, slope_error
from perception.losses.segmentation import cross_entropy
from perception.models.network import Network
from perception.training.terms.base import Loss, Term, class_weights
from perception.training.view import View
from perception_datasets.classes import IGNORE


class SourceLabels(Term):
    """Cross-entropy, summed over all heads."""

    losses = ("source_labels",)
    requires = "a source with labels, and segmentation heads"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.by_class = torch.nn.Buffer(class_weights(config, config.source_labels.class_weights), persistent=False)

    def takes(self, stream: Stream, network: Network) -> bool:
        return "labels" in stream.offers and bool(network.head_names)

    def needs(self, stream: Stream) -> set[Need]:
        return {"labels"}

    def forward(self, view: View) -> dict[str, Loss]:
        labels, heads = view.batch["labels"], view.step.network.head_names
        if view.step.stage.rates.agnostic_head == 0:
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
        self.config = settings = config.source_depth
        weights = class_weights(config, settings.class_weights, settings.other_weight)
        by_label = F.pad(weights, (0, IGNORE + 1 - len(weights)), value=settings.other_weight)
        self.by_label = torch.nn.Buffer(by_label, persistent=False)

    def takes(self, stream: Stream, network: Network) -> bool:
        return {"depth", "camera"} <= stream.offers and network.depth is not None

    def needs(self, stream: Stream) -> set[Need]:
        by_class = self.config.class_weights and "labels" in stream.offers
        return {"depth", "camera", "labels"} if by_class else {"depth", "camera"}

    def forward(self, view: View) -> dict[str, Loss]:
        truth, config = view.batch["depth"], self.config
        by_class = self.by_label[view.batch["labels"][:, None]] if "labels" in view.batch else config.other_weight
        weights = depth_weights(truth, by_class, config.max_depth, config.far_weight)
        depths = [1 / resize(1 / depth, truth.shape[-2:]) for depth in view.depths]
        errors = [depth_error(depth, truth, config.max_depth, config.error == "log") for depth in depths]
        loss = view.mean(weights * torch.stack(errors).mean(0))
        if config.edges:
            loss = loss + config.edges * view.mean(slope_error(depths[0], truth, config.max_depth))
        view.show("true_depth", "depth", truth[:, 0])
        return {"source_depth": Loss(loss, self.share(view.stream))}
