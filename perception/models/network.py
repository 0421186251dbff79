"""The network that is trained and deployed: encoder, pyramid, segmentation heads and depth decoder."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor, nn

from perception.config.model import ModelConfig
from perception.config.run import AGNOSTIC, Config
from perception.models.depth import DepthDecoder
from perception.models.encoder import Encoder
from perception.models.heads import AsppHead, LightHead
from perception.models.pyramids import build_pyramid
from perception_datasets import class_set


class Network(nn.Module):
    def __init__(self, config: ModelConfig, classes: int, targets: Iterable[str]) -> None:
        super().__init__()
        self.encoder = Encoder(config.encoder)
        self.pyramid = build_pyramid(config.pyramid, self.encoder.channels, self.encoder.strides)
        self.depth = DepthDecoder(config.depth, self.pyramid.channels, self.pyramid.strides) if config.depth else None
        self.head_names = [] if config.head == "none" else [AGNOSTIC, *targets]
        head = AsppHead if config.head == "aspp" else LightHead
        channels = self.pyramid.channels[self.pyramid.semantic]
        # The prefix lets a target be called `train`, or like any other attribute of a module.
        self.heads = nn.ModuleDict({f"for_{name}": head(channels, classes) for name in self.head_names})
        self.to(memory_format=torch.channels_last)

    @classmethod
    def for_run(cls, config: Config, pretrained: bool) -> "Network":
        """Without `pretrained` nothing is downloaded, and the caller loads every weight."""
        model = config.model
        if not pretrained:
            model = replace(model, encoder=replace(model.encoder, weights="random"))
        return cls(model, len(class_set(config.classes)), config.targets)

    def head(self, name: str) -> nn.Module:
        return self.heads[f"for_{name}"]

    def segment(self, levels: list[Tensor], head: str) -> Tensor:
        """Float32 logits (B, K, h, w) from the pyramid's levels."""
        return self.head(head)(levels[self.pyramid.semantic]).float()

    def forward(self, image: Tensor, camera: Tensor | None, head: str = AGNOSTIC) -> dict[str, Tensor]:
        """`logits`, and `depth` in metres if there are intrinsics (B, 3, 3), each at its decoder's own size."""
        levels = self.pyramid(self.encoder(image))
        outputs = {"logits": self.segment(levels, head)} if self.head_names else {}
        if self.depth is not None and camera is not None:
            outputs["depth"] = self.depth(levels, camera, image.shape[-2:])[0]
        return outputs
