"""Networks that tell source from target. They serve training only."""

import math

from torch import Tensor, nn


def scale_gradient(x: Tensor, factor: float) -> Tensor:
    """The identity, whose gradient is multiplied by `factor`. A negative one is gradient reversal."""
    return x.detach() + factor * (x - x.detach())


class DomainClassifier(nn.Module):
    """A bottleneck (B, C, h, w) of any size -> the logit (B,) that its image is from a target.

    MonoDEVSNet's has BatchNorm, which on single-domain batches erases the very difference it should find.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.local = nn.Sequential(nn.Conv2d(channels, 128, 5, 2, 2, bias=False), nn.ReLU())
        self.decide = nn.Sequential(nn.Linear(128, 100), nn.LayerNorm(100), nn.ReLU(), nn.Linear(100, 1))

    def forward(self, bottleneck: Tensor) -> Tensor:
        return self.decide(self.local(bottleneck).mean((2, 3)))[:, 0].float()


class MonoDevsClassifier(nn.Sequential):
    """The paper's, for bottlenecks of `cells` (h, w), to which others are pooled. Its two logits become one."""

    def __init__(self, channels: int, cells: tuple[int, int]) -> None:
        rows, columns = (math.ceil(side / 2) for side in cells)
        super().__init__(
            *(nn.Conv2d(channels, 128, 5, 2, 2, bias=False), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d((rows, columns)), nn.Flatten()),
            *(nn.Linear(128 * rows * columns, 100), nn.BatchNorm1d(100), nn.ReLU(), nn.Linear(100, 2)),
        )

    def forward(self, bottleneck: Tensor) -> Tensor:
        if len(bottleneck) == 1:  # BatchNorm needs two images, and of one it can only give its bias
            return self.forward(bottleneck.expand(2, -1, -1, -1))[:1]
        return super().forward(bottleneck).float().diff()[:, 0]


class Discriminator(nn.Sequential):
    """CoaST's: class maps (B, K, H, W) -> per patch, the logit (B, 1, H/16, W/16) that they are a target's."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__(
            *(nn.Conv2d(classes, width, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(width, 2 * width, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(2 * width, 4 * width, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(4 * width, 8 * width, 3, 2, 1), nn.LeakyReLU(0.2)),
            nn.Conv2d(8 * width, 1, 1),
        )
        for layer in self:  # entropy maps are faint, and torch's default initialisation fades them out
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
