"""A dilated 3x3 convolution that, on a CPU, skips the taps that would read padding.

On CoaST's maps of 40 x 20 cells, those are more than half of the work. oneDNN skips them only along a row, and not
for the weights' gradient, so the rows of the kernel go one by one, and that gradient goes tap by tap.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight


class AtrousConv(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, rate: int) -> None:
        super().__init__(inputs, outputs, 3, padding=rate, dilation=rate)

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or torch.compiler.is_compiling():
            return super().forward(x)
        assert self.bias is not None
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
        return _Skipping.apply(x.to(dtype), self.weight, self.bias, self.dilation[0])


class _Skipping(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, rate: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rate = rate
        rows = _by_row(x)
        y = _along_rows(rows, weight, 1, rate, bias.to(x.dtype))
        for i, read, written in _taps(len(rows), rate):
            if i != 1:
                y[written] += _along_rows(rows[read], weight, i, rate)
        return _by_row(y)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x, weight), rate = ctx.saved_tensors, ctx.rate
        rows, by_y = _by_row(x), _by_row(gradient)
        by_x = _along_rows(by_y, weight, 1, rate, transposed=True)
        for i, read, written in _taps(len(rows), rate):
            if i != 1:
                by_x[read] += _along_rows(by_y[written], weight, i, rate, transposed=True)

        by_weight, shape = torch.zeros_like(weight), (*weight.shape[:2], 1, 1)
        for j, columns_read, columns_written in _taps(rows.shape[3], rate):
            strip, by_strip = _packed(rows[..., columns_read]), _packed(by_y[..., columns_written])
            for i, read, written in _taps(len(rows), rate):
                by_weight[..., i, j] = conv2d_weight(strip[read], shape, by_strip[written])[..., 0, 0]
        return _by_row(by_x), by_weight, gradient.sum((0, 2, 3), dtype=weight.dtype), None


def _taps(cells: int, rate: int) -> Iterator[tuple[int, slice, slice]]:
    """Along one axis, each tap that reaches the map, with the cells that it reads and those that it adds to."""
    yield 1, slice(None), slice(None)
    if rate < cells:
        yield 0, slice(-rate), slice(rate, None)
        yield 2, slice(rate, None), slice(-rate)


def _along_rows(
    rows: Tensor, weight: Tensor, i: int, rate: int, bias: Tensor | None = None, transposed: bool = False
) -> Tensor:
    """With row `i` of the kernel."""
    kernel = weight[:, :, i : i + 1].to(rows.dtype, memory_format=torch.channels_last)
    return (F.conv_transpose2d if transposed else F.conv2d)(rows, kernel, bias, padding=(0, rate), dilation=(1, rate))


def _by_row(x: Tensor) -> Tensor:
    """(B, C, H, W) -> (H, C, B, W), and back. A range of rows then lies in one piece of memory."""
    return _packed(x.transpose(0, 2))


def _packed(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)
