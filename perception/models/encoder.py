"""Any timm model as a source of feature maps, optionally in the style of other images."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perception.config.model import EncoderConfig
from perception.geometry.warping import resize
from perception.models.attention import fast_attention
from perception.models.backbone import build_backbone, default_style_sites, is_plain_transformer
from perception.models.style import Style, moments, restyle
from perception_datasets import InputError

Edit = Callable[[Tensor], Tensor]
"""Changes (B, C, N) features at a style site."""


class _Enough(Exception):
    """Ends a forward pass after the last style site."""


class Encoder(nn.Module):
    """Maps images to a list of NCHW maps with `channels` and `strides`.

    The first map is the normalised image itself, from which a pyramid can draw the detail that a
    transformer lacks. The last is the bottleneck. `frames` images may be stacked along the channels.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, config: EncoderConfig, frames: int = 1) -> None:
        super().__init__()
        self.backbone: Any = build_backbone(config.name, config.weights, config.options | {"in_chans": 3 * frames})
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.backbone.pretrained_cfg[name]).repeat(frames)[:, None, None])
        self.channels_last = getattr(self.backbone, "output_fmt", "NCHW") == "NHWC"
        self.plain = is_plain_transformer(config.name)
        self.fuse = config.fuse
        self.is_frozen = config.trained_blocks == 0
        self.strides = [1, *self.backbone.feature_info.reduction()]
        self.style_sites = default_style_sites(config.name) if config.style_sites is None else config.style_sites
        if self.plain:
            self._prepare_transformer(config)
        elif config.trained_blocks is not None:
            raise InputError(f"trained_blocks is for plain transformers, and {config.name} is not one.")
        if self.fuse:
            self.strides = [1, min(stride for stride in self.strides if stride >= 4)]
        self._edit: Edit | None = None
        self.channels = self._probe(config.name, frames)

    def forward(self, image: Tensor, style: Style | None = None) -> list[Tensor]:
        if style is None:
            return self._maps(self._normalised(image))
        styles = iter(style)
        return self._edited(image, lambda features: restyle(features, next(styles)))

    def fingerprint(self) -> list[float]:
        """The first value of each of the backbone's matrices, which tells one set of weights from another."""
        # Embeddings are left out, since timm resamples them to the patch size and CPUs round that differently.
        weights = (weight for weight in self.backbone.parameters() if weight.ndim == 2)
        return [weight[0, 0].item() for weight in weights]

    def from_features(self, image: Tensor, features: Tensor) -> list[Tensor]:
        """What `forward` gives, if all of its maps but the first are known: `features` (B, maps, h, w, C)."""
        return [self._normalised(image), *features.float().movedim(-1, 2).unbind(1)]

    @torch.no_grad()
    def style(self, image: Tensor) -> Style:
        """Costs only the layers up to the last style site."""
        found: Style = []

        def record(features: Tensor) -> Tensor:
            found.append(moments(features))
            if len(found) > len(self.style_sites):
                raise _Enough
            return features

        with suppress(_Enough):
            self._edited(image, record)
        return found

    def _normalised(self, image: Tensor) -> Tensor:
        return ((image - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def _maps(self, image: Tensor) -> list[Tensor]:
        # Stretch to whole cells. Padding would make the grid overhang the image, and shift every output.
        strides = self.backbone.feature_info.reduction()
        cells = resize(image, tuple(round(side / strides[-1]) * strides[-1] for side in image.shape[-2:]))
        with fast_attention(image) if self.plain else nullcontext():
            maps = self.backbone(cells)
        if self.plain:  # a residual stream is not normalised, and grows with depth
            maps = [F.layer_norm(x.movedim(1, -1), x.shape[1:2]).movedim(-1, 1) for x in maps]
        elif self.channels_last:
            maps = [x.movedim(-1, 1) for x in maps]
        if self.fuse:
            maps = [x for x, stride in zip(maps, strides, strict=False) if stride >= 4]
            maps = [torch.cat([resize(x, maps[0].shape[-2:]) for x in maps], dim=1)]
        return [image, *maps]

    def _edited(self, image: Tensor, edit: Edit) -> list[Tensor]:
        image = self._normalised(image)
        self._edit = edit
        try:
            return self._maps(edit(image.flatten(2)).reshape(image.shape))
        finally:
            self._edit = None

    def _at_site(self, _module: nn.Module, _inputs: object, x: Tensor) -> Tensor:
        """A forward hook that stays, so that it compiles. As a method, it follows a copy of the encoder."""
        if self._edit is None:
            return x
        if x.ndim == 3:  # tokens (B, N, C); the class and register tokens have no place in the image
            prefix = self.backbone.model.num_prefix_tokens
            return torch.cat([x[:, :prefix], self._edit(x[:, prefix:].mT).mT], dim=1)
        if self.channels_last:
            return self._edit(x.flatten(1, 2).mT).mT.reshape(x.shape)
        return self._edit(x.flatten(2)).reshape(x.shape)

    def _prepare_transformer(self, config: EncoderConfig) -> None:
        blocks = self.backbone.model.blocks
        if "out_indices" not in config.options:  # timm's default, the last three, are nearly the same map
            self.backbone.out_indices = sorted({max(len(blocks) * k // 4 - 1, 0) for k in (1, 2, 3, 4)})
            self.strides = [1, *[self.strides[1]] * len(self.backbone.out_indices)]
        if config.trained_blocks is not None:
            if not 0 <= config.trained_blocks <= len(blocks):
                raise InputError(f"trained_blocks must be from 0 to {len(blocks)} for {config.name}.")
            self.backbone.requires_grad_(False)
            blocks[len(blocks) - config.trained_blocks :].requires_grad_(True)

    @torch.no_grad()
    def _probe(self, name: str, frames: int) -> list[int]:
        """The channels of each map. Running the encoder now refuses it before any data is loaded."""
        image = torch.zeros(1, 3 * frames, 64, 96)
        self.eval()
        try:
            maps = self(image)
        except Exception as error:
            raise InputError(
                f"{name} cannot encode a 96x64 image, and each domain has its own size: {error!r}. Some models "
                "allow it with encoder.options such as `strict_img_size: false`."
            ) from error
        try:
            for site in self.style_sites:
                self.backbone.get_submodule(site).register_forward_hook(self._at_site)
            if len(style := self.style(image)) != 1 + len(self.style_sites):
                raise ValueError("one of them never runs")
            self(image, style)
        except Exception as error:
            raise InputError(f"{self.style_sites} cannot be style sites of {name}: {error!r}.") from error
        self.train()
        return [x.shape[1] for x in maps]
