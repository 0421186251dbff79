"""The four-scale depth decoder, in the shape of Monodepth2's."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perception.config.model import DepthConfig
from perception.models.horizon import misled
from perception_datasets import InputError

SCALES = 4


class _Conv(nn.Conv2d):
    """3x3, padded by reflection. Left to itself, a CPU's autocast would pad in float32 and keep that copy."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            padded = F.pad(x, (1, 1, 1, 1), mode="reflect")
        return super().forward(padded)


class DepthDecoder(nn.Module):
    def __init__(self, config: DepthConfig, channels: list[int], strides: list[int]) -> None:
        super().__init__()
        if strides[-1] != 32:
            raise InputError(f"Depth needs a level at stride 32, not only {strides}: use `pyramid.kind: fpn`.")
        self.config = config
        self.level_at = {stride: level for level, stride in enumerate(strides)}
        self.strides = [16, 8, 4, 2, 1][: len(config.widths)]
        self.reduce, self.merge = nn.ModuleList(), nn.ModuleList()
        inputs = channels[-1]
        for stride, width in zip(self.strides, reversed(config.widths), strict=True):
            skip = channels[self.level_at[stride]] if stride in self.level_at else 0
            self.reduce.append(_Conv(inputs, width))
            self.merge.append(_Conv(width + skip + 3 * config.camera_cues, width))
            inputs = width
        self.predict = nn.ModuleList(_Conv(width, 1) for width in config.widths[:SCALES])

    def forward(
        self, levels: list[Tensor], camera: Tensor, size: tuple[int, ...], mount: Tensor | None = None
    ) -> list[Tensor]:
        """Float32 metres (B, 1, h, w) at four scales, for images of `size` (H, W) and intrinsics (B, 3, 3)."""
        if self.training and (noise := self.config.horizon_noise):
            camera = misled(camera, camera.new_zeros(len(camera)) if mount is None else mount[:, 1], noise)
        x, decoded = levels[-1], []
        for stride, reduce, merge in zip(self.strides, self.reduce, self.merge, strict=True):
            x = F.elu(reduce(x), inplace=True)
            if stride in self.level_at:
                skip = levels[self.level_at[stride]]
                x = torch.cat([F.interpolate(x, skip.shape[-2:], mode="nearest-exact"), skip], dim=1)
            else:
                x = F.interpolate(x, scale_factor=2)
            if self.config.camera_cues:
                x = torch.cat([x, self._cues(camera, size, x)], dim=1)
            decoded.append(x := F.elu(merge(x), inplace=True))
        # The same pixels seen through a longer lens are farther away.
        zoom = (camera[:, 1, 1] / self.config.focal)[:, None, None, None]
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 is too coarse for depth
            scales = zip(self.predict, reversed(decoded), strict=False)
            return [self._canonical(predict(x.float()).sigmoid()) * zoom for predict, x in scales]

    def _cues(self, camera: Tensor, size: tuple[int, ...], like: Tensor) -> Tensor:
        """Where each cell of `like` lies from the principal point, which no crop reveals, (B, 3, h, w).

        The log depth of a road is linear in the log of the offset down, and of a wall in that of the offset across.
        """
        rows, columns = (
            (torch.arange(cells, device=like.device) + 0.5) * (side / cells) - 0.5
            for cells, side in zip(like.shape[-2:], size, strict=True)
        )
        down = (rows[:, None] - camera[:, 1, 2, None, None]) / self.config.focal
        across = (columns - camera[:, 0, 2, None, None]) / self.config.focal
        road, wall = (((offset + 0.02) / 0.15).log() for offset in (down.relu(), across.abs()))
        cues = torch.stack(torch.broadcast_tensors(road, wall, 4 * down), dim=1)
        return cues.to(like.dtype, memory_format=torch.channels_last)

    def _canonical(self, closeness: Tensor) -> Tensor:
        near, far = self.config.limits
        if self.config.spacing == "log":
            return far * (closeness * math.log(near / far)).exp()
        return 1 / (1 / far + (1 / near - 1 / far) * closeness)
