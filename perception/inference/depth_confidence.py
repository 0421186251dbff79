"""How far to trust each pixel's metres, for any trained network.

The expected error of log depth has two parts. One is what the network gets differently when it sees the street
mirrored. The other is what both views get wrong alike: metres come from how steeply a ray descends to the road,
so they are surest well below the horizon, and a guess at it and above.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from perception.models.network import Network

TOLERANCE = 0.1
"""The error of log depth that counts as right: about 10%."""
PER_DISAGREEMENT, AT_HORIZON, HALVING_DESCENT = 1.3, 0.13, 0.1
"""They maximise the Laplace likelihood of the base's errors on new streets of the virtual world."""
REACH = 16
"""Input pixels. Disagreement is averaged this far, since two wrong views cross by chance along thin lines."""
FARTHEST, FADE = 80.0, 10.0
"""Metres. Depth is not taught beyond the first, so the views agree on the sky without knowing its distance."""


def depth_confidence(network: Network, image: Tensor, camera: Tensor, mount: Tensor | None, depth: Tensor) -> Tensor:
    """The estimated chance that `depth` (B, 1, h, w) is within 10% of the truth, at its own size.

    `depth` is what `network` gave for `image`, `camera` and `mount`. The network runs once more.
    """
    height, width = image.shape[-2:]
    mirrored = network(image.flip(-1), _mirrored(camera, width), mount=mount)["depth"].flip(-1)
    reach = round(REACH * depth.shape[-2] / height)
    disagreement = F.avg_pool2d((mirrored / depth).log().abs(), 2 * reach + 1, 1, reach, count_include_pad=False)
    descent = _descent(camera, mount, height, depth.shape[-2]).relu()
    error = PER_DISAGREEMENT * disagreement + AT_HORIZON / (1 + descent / HALVING_DESCENT)
    return (1 - (-TOLERANCE / error).exp()) * ((FARTHEST - depth) / FADE).clamp(0, 1)


def _mirrored(camera: Tensor, width: int) -> Tensor:
    is_cx = (torch.arange(9, device=camera.device) == 2).view(3, 3)
    return torch.where(is_cx, width - 1 - camera, camera)


def _descent(camera: Tensor, mount: Tensor | None, height: int, cells: int) -> Tensor:
    """Metres down for each metre of depth, along each row of cells, (B, 1, h, 1). An unknown tilt is level."""
    rows = (torch.arange(cells, device=camera.device) + 0.5) * (height / cells) - 0.5
    descent = (rows - camera[:, 1, 2:]) / camera[:, 1, 1:2]
    if mount is not None:
        tilt = mount[:, 1:].where(~mount[:, 1:].isnan(), 0).deg2rad()
        descent = descent * tilt.cos() + tilt.sin()
    return descent[:, None, :, None]
