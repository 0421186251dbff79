"""Pyramidal blocks: they adapt whatever an encoder gives to the levels that the decoders read."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perception.config.model import PyramidConfig
from perception.geometry.warping import resize
from perception.models.layers import TokenMixer, conv_block, group_norm, unfolding
from perception_datasets import InputError


def _patch_unfolding(inputs: int, outputs: int, factor: int) -> nn.Sequential:
    """Each cell becomes `factor` x `factor` cells, by a linear map of its own for each."""
    narrow = outputs // factor
    spread = nn.Conv2d(inputs, narrow * factor**2, 1, bias=False), nn.PixelShuffle(factor)
    return nn.Sequential(*spread, nn.Conv2d(narrow, outputs, 1, bias=False), nn.GroupNorm(8, outputs))


class Pyramid(nn.Module):
    """No adaptation: the encoder's own maps. Subclasses give other `channels` and `strides`."""

    def __init__(self, channels: list[int], strides: list[int]) -> None:
        super().__init__()
        self.channels, self.strides = channels[1:], strides[1:]
        self.semantic = -1
        """The level that segmentation heads read."""

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return maps[1:]


class FeaturePyramid(Pyramid):
    """Top-down fusion at strides 4 to 32.

    Each encoder map joins the level of the nearest stride. A finer level that the encoder lacks gets
    edges from the image, and from each patch's features what lies where inside that patch. A coarser one
    comes from striding on.
    """

    def __init__(self, channels: list[int], strides: list[int], width: int, normalised: bool = True) -> None:
        super().__init__(channels, strides)
        self.channels, self.strides, self.semantic = [width] * 4, [4, 8, 16, 32], 0
        self.level_of = {k: min(round(math.log2(s)) - 2, 3) for k, s in enumerate(strides) if s >= 4}
        finest, coarsest = min(self.level_of.values()), max(self.level_of.values())
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels[k], width, 1, bias=False), group_norm(width, normalised))
            for k in self.level_of
        )
        self.detail = nn.ModuleList(
            conv_block(width, width, 2) if level else nn.Sequential(conv_block(3, 16, 2), conv_block(16, width, 2))
            for level in range(finest)
        )
        self.patches = [k for k, level in self.level_of.items() if level == finest]
        self.unfold = nn.ModuleList(
            _patch_unfolding(sum(channels[k] for k in self.patches), width, 2 ** (finest - level))
            for level in range(finest)
        )
        self.coarsen = nn.ModuleList(conv_block(width, width, 2) for _ in range(coarsest, 3))
        self.blend = nn.ModuleList(conv_block(width, width, normalised=normalised) for _ in range(4))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        height, width = maps[0].shape[-2:]
        sizes = [(math.ceil(height / stride), math.ceil(width / stride)) for stride in self.strides]
        inputs: list[list[Tensor]] = [[] for _ in sizes]
        x = maps[0]
        for level, (block, unfold) in enumerate(zip(self.detail, self.unfold, strict=True)):
            unfolded = unfold(torch.cat([maps[k] for k in self.patches], dim=1))
            inputs[level] += [x := block(x), resize(unfolded, sizes[level])]
        for (k, level), lateral in zip(self.level_of.items(), self.lateral, strict=True):
            inputs[level].append(x := resize(lateral(maps[k]), sizes[level]))
        for level, block in enumerate(self.coarsen, start=4 - len(self.coarsen)):
            inputs[level].append(x := block(x))

        levels: list[Tensor] = []
        for level in (3, 2, 1, 0):
            first, *others = inputs[level] + [resize(above, sizes[level]) for above in levels[:1]]
            levels.insert(0, self.blend[level](sum(others, first)))
        return levels


class TransformerPyramid(Pyramid):
    """The base's: a plain transformer's maps are mixed as tokens, then unfolded to strides 8 and 4.

    Edges come from a small convolutional branch on the image, whose first map is the level at stride 2.
    """

    def __init__(self, channels: list[int], strides: list[int], width: int) -> None:
        super().__init__(channels, strides)
        if set(strides[1:]) != {16}:
            raise InputError("The transformer pyramid needs a plain transformer with `options: {patch_size: 16}`.")
        self.channels, self.strides, self.semantic = [16, width // 4, 3 * width // 8, width], [2, 4, 8, 16], 1
        stem, fine, middle, _ = self.channels
        # Dropping whole channels keeps the heads from leaning on the few that only the virtual world excites.
        self.project = nn.Sequential(nn.Dropout2d(0.15), nn.Conv2d(sum(channels[1:]), width, 1))
        self.mix = TokenMixer(width, blocks=2)
        self.stem, self.edges = conv_block(3, stem, 2), conv_block(stem, 32, 2)
        self.edges_at_8, self.edges_at_4 = nn.Conv2d(32, middle, 3, 2, 1), nn.Conv2d(32, fine, 1)
        self.unfold_to_8, self.unfold_to_4 = unfolding(width + channels[1], middle), unfolding(middle, fine)
        self.shortcut = nn.Conv2d(width, fine, 1)
        self.blend_at_8, self.blend_at_4 = conv_block(middle, middle), conv_block(fine, fine)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        image, earliest = maps[:2]
        at_2 = self.stem(image)
        edges = self.edges(at_2)
        at_16 = self.mix(self.project(torch.cat(maps[1:], dim=1)))
        # The encoder's earliest map still knows where things lie inside each patch.
        at_8 = _joined(self.unfold_to_8(torch.cat([at_16, earliest], dim=1)), self.edges_at_8(edges))
        at_8 = at_8 + self.blend_at_8(at_8)
        at_4 = _joined(self.unfold_to_4(at_8), self.edges_at_4(edges))
        # Unfolding learns each class anew for every place in a patch, which is slow for the rare ones.
        at_4 = _joined(self.shortcut(at_16), at_4)
        return [at_2, at_4 + self.blend_at_4(at_4), at_8, at_16]


def _joined(coarse: Tensor, fine: Tensor) -> Tensor:
    return resize(coarse, fine.shape[-2:]) + fine


class MonoDevsPyramid(Pyramid):
    """MonoDEVSNet's block: five levels grown from one bottleneck at stride 4."""

    def __init__(self, channels: list[int], strides: list[int], width: int) -> None:
        super().__init__(channels, strides)
        if strides[-1] != 4:
            raise InputError("The monodevs pyramid needs an encoder with a stride-4 map, and `encoder.fuse: true`.")
        self.channels, self.strides = [64, width, width, 2 * width, 2 * width], [2, 4, 8, 16, 32]
        self.semantic = 1
        inputs = [channels[-1]] * 3 + self.channels[2:4]
        self.units = nn.ModuleList(
            nn.Sequential(nn.Conv2d(i, o, 3, stride, 1, bias=False), nn.BatchNorm2d(o), nn.ReLU(inplace=True))
            for i, o, stride in zip(inputs, self.channels, (1, 1, 2, 2, 2), strict=True)
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        p0, p1, p2 = (unit(maps[-1]) for unit in self.units[:3])
        p3 = self.units[3](p2)
        half = [math.ceil(side / 2) for side in maps[0].shape[-2:]]
        return [F.interpolate(p0, half, mode="bilinear", align_corners=True), p1, p2, p3, self.units[4](p3)]


def build_pyramid(config: PyramidConfig, channels: list[int], strides: list[int]) -> Pyramid:
    if config.kind == "none":
        return Pyramid(channels, strides)
    if config.kind == "fpn":
        return FeaturePyramid(channels, strides, config.width, config.normalised)
    kinds = {"transformer": TransformerPyramid, "monodevs": MonoDevsPyramid}
    return kinds[config.kind](channels, strides, config.width)
