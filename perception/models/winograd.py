"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray), for training on CPUs.

It needs a quarter of the multiplications. cuDNN does this by itself on GPUs; torch's CPU kernels do not.
"""

import math
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MIN_CHANNELS, MIN_TILES = 128, 80
"""With fewer, transforming the maps, or the weights, costs more than it saves."""

_POINTS = torch.tensor([0, 1, -1, 2, -1 / 2], dtype=torch.float64)


def _powers(count: int) -> Tensor:
    """Evaluates a polynomial of `count` coefficients at `_POINTS` and at infinity, (6, count)."""
    return torch.cat([torch.linalg.vander(_POINTS, N=count), torch.eye(count)[-1:]])


# Toom-Cook: evaluate, multiply, interpolate; transposed for correlation, and squared for two dimensions.
_INPUT, _KERNEL, _OUTPUT = (
    torch.kron(m.contiguous(), m.contiguous()).float() for m in (_powers(6).inverse().T, _powers(3), _powers(4).T)
)


class _Tiling:
    """Cuts maps into tiles of 4x4 outputs. A dilated convolution is `step`² plain ones, on interleaved grids."""

    def __init__(self, height: int, width: int, step: int) -> None:
        self.step, self.rows, self.columns = step, math.ceil(height / (4 * step)), math.ceil(width / (4 * step))
        self.height, self.width = 4 * step * self.rows, 4 * step * self.columns

    def canvas(self, like: Tensor, channels: int, margin: int) -> Tensor:
        shape = len(like), channels, self.height + 2 * margin, self.width + 2 * margin
        return torch.empty(shape, dtype=like.dtype, memory_format=torch.channels_last)

    def tiles(self, canvas: Tensor, side: int) -> Tensor:
        """(B, C, H, W) -> a view (side, side, B, rows, step, columns, step, C). Tiles of side 6 overlap."""
        grids = canvas.movedim(1, -1).unflatten(2, (-1, self.step)).unflatten(1, (-1, self.step))
        return grids.unfold(1, side, 4).unfold(3, side, 4).movedim((-2, -1), (0, 1))

    def transformed(self, maps: Tensor, side: int, matrix: Tensor, margin: int = 0) -> Tensor:
        """(B, C, H, W), with a margin of zeros -> `matrix` times each of its tiles, (36, tiles, C)."""
        canvas = self.canvas(maps, maps.shape[1], self.step if side == 6 else 0).zero_()
        canvas[..., margin : margin + maps.shape[2], margin : margin + maps.shape[3]] = maps
        return (matrix @ self.tiles(canvas, side).reshape(side * side, -1)).view(36, -1, maps.shape[1])


def _kernels(weight: Tensor) -> Tensor:
    """(K, C, 3, 3) -> (36, K, C)."""
    return (_KERNEL @ weight.movedim((2, 3), (0, 1)).reshape(9, -1)).view(36, *weight.shape[:2])


class _Convolve(torch.autograd.Function):
    """The backward pass transforms the input again, since its tiles are 2.25 times its size."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, step: int, margin: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        height, width = (side + 2 * (margin - step) for side in x.shape[2:])
        ctx.tiling, ctx.margin = (tiling := _Tiling(height, width, step)), margin
        products = tiling.transformed(x, 6, _INPUT, margin) @ _kernels(weight).mT
        y = tiling.canvas(x, len(weight), 0)
        tiles = tiling.tiles(y, 4)
        tiles.copy_((_OUTPUT @ products.flatten(1)).view(tiles.shape))
        return y if y.shape[2:] == (height, width) else y[..., :height, :width].clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (x, weight), tiling, margin = ctx.saved_tensors, ctx.tiling, ctx.margin
        by_products = tiling.transformed(gradient, 4, _OUTPUT.T)
        by_kernels = by_products.mT @ tiling.transformed(x, 6, _INPUT, margin)
        by_weight = (_KERNEL.T @ by_kernels.flatten(1)).view(3, 3, *weight.shape[:2]).movedim((0, 1), (2, 3))

        by_x = tiling.canvas(x, x.shape[1], tiling.step).zero_()
        tiles = tiling.tiles(by_x, 6)
        by_tiles = (_INPUT.T @ (by_products @ _kernels(weight)).flatten(1)).view(tiles.shape)
        for place in product((slice(4), slice(4, 6)), repeat=2):  # in four parts, none of which overlaps itself
            tiles[place].add_(by_tiles[place])
        return by_x[..., margin : margin + x.shape[2], margin : margin + x.shape[3]], by_weight, None, None


class WinogradConv(nn.Conv2d):
    def _conv_forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        step, (height, width) = self.dilation[0], x.shape[2:]
        tiling = _Tiling(height, width, step)
        area = tiling.height * tiling.width
        if len(x) * area < 16 * MIN_TILES or area > 1.5 * height * width or torch.is_autocast_enabled("cpu"):
            return super()._conv_forward(x, weight, bias)
        if self.padding_mode == "zeros":
            y = _Convolve.apply(x, weight, step, step)
        else:
            y = _Convolve.apply(F.pad(x, [step] * 4, self.padding_mode), weight, step, 0)
        return y if bias is None else y.add_(bias[:, None, None])


def use_winograd(model: nn.Module) -> None:
    """Change how the model's wide 3x3 convolutions are computed. Its weights and their names stay."""
    for conv in model.modules():
        if type(conv) is nn.Conv2d and (conv.kernel_size, conv.stride, conv.groups) == ((3, 3), (1, 1), 1):
            keeps_size = conv.padding == conv.dilation == (conv.dilation[0],) * 2
            if keeps_size and min(conv.in_channels, conv.out_channels) >= MIN_CHANNELS:
                conv.__class__ = WinogradConv
