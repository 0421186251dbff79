"""Two ways of making targets look like sources: in the encoder's features, and in the heads' outputs."""

import math
from bisect import bisect_left

import torch
from torch import Tensor, nn
from torch.func import functional_call

from perception.config.run import Config
from perception.config.terms import AdversaryConfig, ConfusionConfig
from perception.data.streams import Stream
from perception.geometry.warping import resize
from perception.losses.segmentation import domain_loss, self_information
from perception.models.adversaries import Discriminator, DomainClassifier, MonoDevsClassifier, scale_gradient
from perception.models.network import Network
from perception.training.terms.base import Loss, Term
from perception.training.view import View
from perception_datasets import class_set


class Confusion(Term):
    """MonoDEVSNet's domain classifier on the bottleneck, behind gradient reversal."""

    losses = ("confusion",)
    requires = "a source and a target"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        if not (config.sources and config.targets):
            raise self.unusable()
        self.settings: ConfusionConfig = config.confusion
        weighing = [name for name, stage in config.stages.items() if stage.weights.get("confusion")]
        self.spans = [config.stage_steps[name] for name in weighing]
        channels, stride = network.trunk.channels[-1], network.trunk.strides[-1]
        if self.settings.classifier == "pooled":
            self.classifier: nn.Module = DomainClassifier(channels)
        else:
            width, height = next(iter(config.targets.values())).size
            self.classifier = MonoDevsClassifier(channels, (round(height / stride), round(width / stride)))

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_primary

    def reversal(self, step: int) -> float:
        if self.settings.ramp is None:
            return 1.0
        progress = sum(bisect_left(span, step) for span in self.spans) / sum(map(len, self.spans))
        return 2 / (1 + math.exp(-self.settings.ramp * progress)) - 1

    def forward(self, view: View) -> dict[str, Loss]:
        is_target = not view.stream.is_source
        logits = self.classifier(scale_gradient(view.weak.bottleneck, -self.reversal(view.step.index)))
        view.log("domain_accuracy", view.partial_mean((logits > 0) == is_target))
        return {"confusion": Loss(view.partial_mean(domain_loss(logits, is_target)), self.share(view.stream))}


class Adversary(Term):
    """CoaST's warm-up: each target's head must fool that target's discriminator."""

    losses = ("adversary",)
    requires = "a source, a target and segmentation heads"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        if not (config.sources and config.targets):
            raise self.unusable()
        self.settings: AdversaryConfig = config.adversary
        self.targets = list(config.targets)
        classes = len(class_set(config.classes))
        self.discriminators = nn.ModuleList(Discriminator(classes, self.settings.width) for _ in self.targets)

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_primary and bool(network.head_names)

    def forward(self, view: View) -> dict[str, Loss]:
        if view.stream.is_source:
            pairs = zip(self.discriminators, self.targets, strict=True)
            logits = torch.stack([discriminator(self._maps(view, target).detach()) for discriminator, target in pairs])
            view.log("discriminator_accuracy", view.partial_mean(logits <= 0))
            loss = view.partial_mean(domain_loss(logits, is_target=False))
            return {"discriminator": Loss(loss, len(self.targets) * self.share(view.stream))}

        discriminator = self.discriminators[self.targets.index(view.stream.domain)]
        maps = self._maps(view, view.stream.domain)
        # With detached weights here and detached maps below, one backward pass serves both players.
        detached = {name: weight.detach() for name, weight in discriminator.named_parameters()}
        fooled = functional_call(discriminator, detached, maps)
        logits = discriminator(maps.detach())
        view.log("discriminator_accuracy", view.partial_mean(logits > 0))
        return {
            "adversary": Loss(view.partial_mean(domain_loss(fooled, is_target=False))),
            "discriminator": Loss(view.partial_mean(domain_loss(logits, is_target=True))),
        }

    def _maps(self, view: View, head: str) -> Tensor:
        logits = resize(view.weak.logits(head), view.batch["image"].shape[-2:])
        return self_information(logits) if self.settings.maps == "entropy" else logits.softmax(1)
