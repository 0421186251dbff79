"""The network that is trained and deployed: encoder, pyramid, segmentation heads and depth decoder."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from perception.config.model import ModelConfig
from perception.config.run import AGNOSTIC, Config
from perception.models.attention_depth import AttentionDepthDecoder
from perception.models.depth import DepthDecoder
from perception.models.encoder import Encoder
from perception.models.heads import AsppHead, LightHead
from perception.models.pyramids import Pyramid, build_pyramid
from perception.models.regroup import Regroup
from perception_datasets import ClassSet, class_set


class Network(nn.Module):
    def __init__(self, config: ModelConfig, classes: ClassSet, targets: Iterable[str]) -> None:
        super().__init__()
        self.encoder = Encoder(config.encoder)
        self.pyramid = build_pyramid(config.pyramid, self.encoder.channels, self.encoder.strides)
        decoder = AttentionDepthDecoder if config.depth and config.depth.kind == "attention" else DepthDecoder
        self.depth = decoder(config.depth, self.pyramid.channels, self.pyramid.strides) if config.depth else None
        self.head_names = [] if config.head == "none" else [AGNOSTIC, *targets]
        head = AsppHead if config.head == "aspp" else partial(LightHead, normalised=config.pyramid.normalised)
        channels = self.pyramid.channels[self.pyramid.semantic]
        predicted = config.predicted_classes(classes)
        self.regroup = Regroup(predicted.groups(classes), len(predicted))
        # The prefix lets a target be called `train`, or like any other attribute of a module.
        self.heads = nn.ModuleDict({f"for_{name}": head(channels, len(predicted)) for name in self.head_names})
        self.to(memory_format=torch.channels_last)

    @classmethod
    def for_run(cls, config: Config, pretrained: bool) -> "Network":
        """Without `pretrained` nothing is downloaded, and the caller loads every weight."""
        model = config.model
        if not pretrained:
            model = replace(model, encoder=replace(model.encoder, weights="random"))
        return cls(model, class_set(config.classes), config.targets)

    @property
    def groups(self) -> list[list[int]]:
        """For each class that `segment` gives, the outputs of the heads that it sums."""
        return self.regroup.groups

    @groups.setter
    def groups(self, groups: list[list[int]]) -> None:
        self.regroup = Regroup(groups, self.regroup.inputs).to(self.encoder.mean.device)

    @property
    def takes_mount(self) -> bool:
        return isinstance(self.depth, AttentionDepthDecoder)

    @property
    def trunk(self) -> Encoder | Pyramid:
        """The first part that trains, which all losses share."""
        return self.pyramid if self.encoder.is_frozen else self.encoder

    def sharing_weights(self) -> "Network":
        """A network of the same parts, whose `groups` can be changed alone."""
        return copy.deepcopy(self, {id(part): part for part in self.children()})

    def head(self, name: str) -> nn.Module:
        return self.heads[f"for_{name}"]

    def segment(self, levels: list[Tensor], head: str) -> Tensor:
        """Float32 logits (B, K, h, w) from the pyramid's levels."""
        return self.regroup(self.head(head)(levels[self.pyramid.semantic]).float())

    def forward(
        self, image: Tensor, camera: Tensor | None, head: str = AGNOSTIC, mount: Tensor | None = None
    ) -> dict[str, Tensor]:
        """`logits`, and `depth` in metres if there are intrinsics (B, 3, 3), each at its decoder's own size.

        `mount` (B, 2) holds the camera's height in metres and its tilt in degrees, each NaN where unknown.
        """
        levels = self.pyramid(self.encoder(image))
        outputs = {"logits": self.segment(levels, head)} if self.head_names else {}
        if self.depth is not None and camera is not None:
            outputs["depth"] = self.depth(levels, camera, image.shape[-2:], mount)[0]
        return outputs
