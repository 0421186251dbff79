"""Small blocks that the pyramids and the depth decoders share."""

import math
from itertools import product

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from perception.models.attention import fast_attention


class GroupNorm(nn.GroupNorm):
    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and x.dtype == torch.bfloat16 and x.requires_grad:  # channels-last, its backward is far slower
            return super().forward(x.contiguous()).contiguous(memory_format=torch.channels_last)
        return super().forward(x)


def mixes_images(module: nn.Module) -> bool:
    """Whether an image's result depends on the others of its batch."""
    return any(isinstance(part, _BatchNorm) and part.training for part in module.modules())


def group_norm(channels: int, normalised: bool = True) -> nn.Module:
    return GroupNorm(math.gcd(channels, 8), channels) if normalised else nn.Identity()


def conv_block(inputs: int, outputs: int, stride: int = 1, normalised: bool = True) -> nn.Sequential:
    """GroupNorm, so that a batch of 1 trains and no statistics are shared between domains."""
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=not normalised)
    return nn.Sequential(conv, group_norm(outputs, normalised), nn.ReLU(inplace=True))


def unfolding(inputs: int, outputs: int) -> nn.Sequential:
    """Each cell becomes 2 x 2 cells, by a linear map of its own for each, so it can say what lies where inside it."""
    return nn.Sequential(nn.Conv2d(inputs, 4 * outputs, 1), nn.PixelShuffle(2))


class TokenMixer(nn.Module):
    """Transformer blocks over the cells of a map (B, C, h, w). A depthwise convolution tells each its neighbours."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.neighbours = nn.Conv2d(width, width, 3, padding=1, groups=width)
        heads = math.gcd(width, max(width // 48, 1))
        self.blocks = nn.Sequential(*(Block(width, heads, mlp_ratio=2, qkv_bias=True) for _ in range(blocks)))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        with fast_attention(x):
            tokens = self.blocks((x + self.neighbours(x)).permute(0, 2, 3, 1).flatten(1, 2))
        return self.norm(tokens).unflatten(1, x.shape[-2:]).permute(0, 3, 1, 2)


def spread_among_alike(values: Tensor, embedding: Tensor, reaches: tuple[int, ...]) -> Tensor:
    """Average each cell of `values` (B, C, h, w) with those of its 8 neighbours whose `embedding` is like its own.

    That is done once for each reach, in cells. A blurred map so takes on the embedding's outlines.
    """
    for reach in reaches:
        distances = torch.stack(
            [(other - embedding).square().sum(1, keepdim=True) for other in _window(embedding, reach)]
        )
        values = ((-distances).softmax(0) * torch.stack(_window(values, reach))).sum(0)
    return values


def _window(x: Tensor, reach: int) -> list[Tensor]:
    """`x` and its 8 shifts."""
    (height, width), padded = x.shape[-2:], F.pad(x, [reach] * 4, mode="replicate")
    return [padded[..., i : i + height, j : j + width] for i, j in product((0, reach, 2 * reach), repeat=2)]
