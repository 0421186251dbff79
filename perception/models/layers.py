"""Small blocks that the pyramids and the depth decoders share."""

import math

from timm.models.vision_transformer import Block
from torch import Tensor, nn


def conv_block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """GroupNorm, so that a batch of 1 trains and no statistics are shared between domains."""
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(math.gcd(outputs, 8), outputs), nn.ReLU(inplace=True))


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
        tokens = (x + self.neighbours(x)).flatten(2).mT
        return self.norm(self.blocks(tokens)).mT.unflatten(2, x.shape[-2:])
