"""The base's depth decoder, for any road camera.

Two cues give metres. A thing of known size is as far as the focal length makes it. The road, and whatever stands
on it, is as far as the camera's height and the ray's descent make it. Each pixel's log depth is a mix of those
three logs, in shares that the decoder predicts, so it carries over to cameras between and beyond those it has seen.
"""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perception.config.model import DepthConfig
from perception.geometry.warping import resize
from perception.models.horizon import misled
from perception.models.layers import TokenMixer, spread_among_alike
from perception_datasets import InputError

USUAL_HEIGHT = 1.5
"""Metres. It stands in for an unknown height, and a flag says so."""
HIDDEN = (0.25, 0.6)
"""In training, the shares of images whose height and whose tilt are withheld, since users may not know them."""
WAVES = (6.0, 12.0, 24.0, 48.0)
"""Per radian. Waves along a ray's descent let attention tell nearby rows apart."""
CUES = 8
REACHES_AT_4, REACHES_AT_2 = (6, 3, 1), (1,)
"""Cells. Together they span the blur that patches of 16 pixels leave around an outline."""


class AttentionDepthDecoder(nn.Module):
    def __init__(self, config: DepthConfig, channels: list[int], strides: list[int]) -> None:
        super().__init__()
        if strides != [2, 4, 8, 16]:
            raise InputError("The attention depth decoder needs `pyramid.kind: transformer`.")
        self.config = config
        guide, *finer, width = config.widths
        self.project = nn.Conv2d(channels[-1], width, 1)
        self.embed = nn.Sequential(nn.Conv2d(CUES + 2 * len(WAVES), width, 1), nn.GELU(), nn.Conv2d(width, width, 1))
        self.mix = TokenMixer(width, blocks=3)
        self.reduce = nn.ModuleList(nn.Conv2d(above, own, 1) for own, above in pairwise([*finer, width]))
        self.lateral = nn.ModuleList(
            nn.Conv2d(inputs, own, 1) for inputs, own in zip(channels[1:3], finer, strict=True)
        )
        self.blend = nn.ModuleList(nn.Conv2d(own, own, 3, padding=1) for own in finer)
        self.predict = nn.ModuleList(nn.Conv2d(own, 4, 1) for own in (*finer, width))
        self.guide_at_2, self.guide_at_4 = (nn.Conv2d(inputs, guide, 1) for inputs in channels[:2])
        for weight in self.predict.parameters():
            nn.init.zeros_(weight)
        # Made in `forward`, each of these would wait for the GPU.
        self.hidden = nn.Buffer(torch.tensor(HIDDEN), persistent=False)
        self.waves = nn.Buffer(torch.tensor(WAVES), persistent=False)
        self.usual_mount = nn.Buffer(torch.tensor([USUAL_HEIGHT, 0]), persistent=False)

    def forward(
        self, levels: list[Tensor], camera: Tensor, size: tuple[int, ...], mount: Tensor | None = None
    ) -> list[Tensor]:
        """Float32 metres (B, 1, h, w) at strides 2 to 16, for images of `size` (H, W) and intrinsics (B, 3, 3).

        `mount` (B, 2) holds the height in metres and the tilt in degrees, each NaN where unknown.
        """
        mount = camera.new_full((len(camera), 2), torch.nan) if mount is None else mount
        if self.training:
            tilt, mount = mount[:, 1], mount.where(torch.rand_like(mount) > self.hidden, torch.nan)
            if noise := self.config.horizon_noise:
                camera = misled(camera, tilt, noise).where(mount[:, 1, None, None].isnan(), camera)
        cues = [self._cues(camera, mount, size, level.shape[-2:]) for level in levels]
        phases = cues[-1][:, 3:4] * self.waves[:, None, None]
        x = self.mix(self.project(levels[-1]) + self.embed(torch.cat([cues[-1], phases.sin(), phases.cos()], dim=1)))
        decoded = [x]
        for k in reversed(range(len(self.blend))):
            x = resize(self.reduce[k](x), levels[k + 1].shape[-2:]) + self.lateral[k](levels[k + 1])
            x = x + self.blend[k](F.gelu(x))
            decoded.insert(0, x)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 is too coarse for depth
            at_4, *coarser = (predict(x.float()) for predict, x in zip(self.predict, decoded, strict=True))
            scales = *self._outlined(at_4, levels), *coarser
            return [self._metres(outputs, cue) for outputs, cue in zip(scales, cues, strict=True)]

    def _outlined(self, outputs: Tensor, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """`outputs` at strides 2 and 4, with the outlines that the pyramid has learnt from the labels."""
        guide, cells = self.guide_at_4(levels[1].float()).contiguous(), levels[0].shape[-2:]
        at_4 = spread_among_alike(outputs.contiguous(), guide, REACHES_AT_4)
        guide = resize(guide, cells) + self.guide_at_2(levels[0].float()).contiguous()
        return spread_among_alike(resize(at_4, cells), guide, REACHES_AT_2), at_4

    def _cues(self, camera: Tensor, mount: Tensor, size: tuple[int, ...], cells: tuple[int, ...]) -> Tensor:
        """(B, CUES, h, w). The first three are the logs of which depth is mixed."""
        rows, columns = (
            (torch.arange(count, device=camera.device) + 0.5) * (side / count) - 0.5
            for count, side in zip(cells, size, strict=True)
        )
        fx, fy, cx, cy = (camera[:, i, j, None, None] for i, j in ((0, 0), (1, 1), (0, 2), (1, 2)))
        is_known = ~mount.isnan()[..., None, None]
        height, tilt = mount.where(~mount.isnan(), self.usual_mount)[..., None, None].unbind(1)
        tilt = tilt * (math.pi / 180)
        across = (columns - cx) / fx
        descent = (rows[:, None] - cy) / fy * tilt.cos() + tilt.sin()  # metres down for each metre of depth
        road, wall = ((0.15 / (slope + 0.02)).log() for slope in (descent.relu(), across.abs()))
        logs = (fy / self.config.focal).log(), (height / USUAL_HEIGHT).log(), road
        return torch.stack(torch.broadcast_tensors(*logs, descent, across, wall, *is_known.float().unbind(1)), dim=1)

    def _metres(self, outputs: Tensor, cues: Tensor) -> Tensor:
        """Untrained, the outputs are 0: 12 m, moved halfway by each of the three logs."""
        offset, shares = outputs[:, :1], 0.5 + outputs[:, 1:]
        log_depth = math.log(12) + offset + (shares * cues[:, :3]).sum(1, keepdim=True)
        return log_depth.clamp(*map(math.log, self.config.limits)).exp()
