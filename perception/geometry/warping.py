"""Rigid motion and view synthesis. Always float32: in bfloat16 a projection is off by whole pixels.

Cameras are (B, 3, 3) intrinsics with pixel centres on integers; a pose is a (B, 4, 4) matrix that takes
points from the frame of the camera that owns the depth map to that of another; depth is (B, 1, H, W) metres.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from kornia.geometry import unproject_meshgrid
from torch import Tensor

NEAR = 1e-3
"""Metres. Nearer points count as behind the camera."""


@contextmanager
def true_float32(device: torch.device) -> Iterator[None]:
    """Neither autocast nor TF32, which some GPU machines turn on, and which moves a warp by a quarter of a pixel."""
    matmul = torch.backends.cuda.matmul
    outside, matmul.fp32_precision = matmul.fp32_precision, "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        matmul.fp32_precision = outside


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Bilinear, to (height, width), with the image's edges kept in place."""
    if maps.shape[-2:] == size:
        return maps
    return F.interpolate(maps, size, mode="bilinear", align_corners=False)


def pose_matrix(motion: Tensor) -> Tensor:
    """(B, 6) axis-angle in radians, then translation -> pose."""
    eye = torch.eye(4, dtype=motion.dtype, device=motion.device).expand(len(motion), 4, 4)
    skew = torch.linalg.cross(eye[:, :3, :3], motion[:, None, :3])
    # Rodrigues' formula, whose two fractions are smooth at no rotation when they are written as sincs.
    half_turns = motion[:, :3].norm(dim=1)[:, None, None] / math.pi
    rotation = eye[:, :3, :3] + half_turns.sinc() * skew + (half_turns / 2).sinc() ** 2 / 2 * (skew @ skew)
    return torch.cat([torch.cat([rotation, motion[:, 3:, None]], dim=2), eye[:, 3:]], dim=1)


def rescaled(camera: Tensor, factor: tuple[float, float], shift: tuple[float, float]) -> Tensor:
    """The camera whose (u, v) is `factor` * (u, v) + `shift`."""
    u, v, w = camera.unbind(1)
    return torch.stack([factor[0] * u + shift[0] * w, factor[1] * v + shift[1] * w, w], dim=1)


def pixel_rays(camera: Tensor, height: int, width: int) -> Tensor:
    """The point at depth 1 behind every pixel, (B, 3, H * W)."""
    rays = unproject_meshgrid(height, width, camera, device=camera.device, dtype=camera.dtype)
    return rays.flatten(1, 2).mT


class Reprojection:
    """Where one camera's pixels land in another, for any number of depth maps of one size.

    Poses, images and depths may have more dimensions before B, such as for neighbours and scales, which broadcast.
    """

    def __init__(self, pose: Tensor, camera: Tensor, height: int, width: int) -> None:
        # grid = N K (R ray depth + t), with N onto grid_sample's [-1, 1]. Only the depth varies.
        projection = rescaled(camera, (2 / (width - 1), 2 / (height - 1)), (-1, -1)) @ pose[..., :3, :]
        self.per_metre = (projection[..., :3] @ pixel_rays(camera, height, width)).unflatten(-1, (height, width))
        self.offset = projection[..., 3, None, None]

    def warp(self, other: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        """The other camera's image (B, C, H, W) seen from the first, and which points lie in front of it."""
        xy, z = torch.addcmul(self.offset, self.per_metre, depth).split([2, 1], dim=-3)
        # Non-finite coordinates would index outside the image in grid_sample's backward pass.
        grid = (xy / z.clamp(min=NEAR)).nan_to_num().flatten(0, -4).permute(0, 2, 3, 1)
        images = other.expand(*z.shape[:-3], *other.shape[-3:]).flatten(0, -4)
        warped = F.grid_sample(images, grid, padding_mode="border", align_corners=True)
        return warped.unflatten(0, z.shape[:-3]), z > NEAR
