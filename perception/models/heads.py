"""Segmentation heads: one pyramid level -> class logits at that level's size."""

import torch
from timm.layers import SEModule
from torch import Tensor, nn

from perception.models.atrous import AtrousConv
from perception.models.layers import group_norm


class LightHead(nn.Sequential):
    """Per pixel only: the pyramid holds the context, so that a head for each target costs little."""

    def __init__(self, channels: int, classes: int, normalised: bool = True) -> None:
        width = min(channels, 256)
        hidden = nn.Conv2d(channels, width, 1, bias=not normalised), group_norm(width, normalised), nn.ReLU()
        super().__init__(*hidden, nn.Conv2d(width, classes, 1))


class AsppHead(nn.Module):
    """The atrous spatial pyramid that CoaST takes from ProDA."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        convs = [nn.Conv2d(channels, 256, 1)]
        convs += [AtrousConv(channels, 256, rate) for rate in (6, 12, 18, 24)]
        self.branches = nn.ModuleList(
            nn.Sequential(conv, nn.GroupNorm(32, 256), nn.ReLU(inplace=True)) for conv in convs
        )
        merge, classify = nn.Conv2d(1280, 256, 3, padding=1), nn.Conv2d(256, classes, 1, bias=False)
        self.merge = nn.Sequential(SEModule(1280, 1 / 16), merge, nn.GroupNorm(32, 256), nn.Dropout2d(0.1), classify)
        for conv in (*convs, merge, classify):
            nn.init.normal_(conv.weight, std=0.01)

    def forward(self, level: Tensor) -> Tensor:
        return self.merge(torch.cat([branch(level) for branch in self.branches], dim=1))
