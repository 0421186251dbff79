"""Rigid motion and view synthesis. Always float32: in bfloat16 a projection is off by whole pixels.

Cameras are (B, 3, 3) intrinsics with pixel centres on integers; a pose is a (B, 4, 4) matrix that takes
points from the frame of the camera that owns the depth map to that of another; depth is (B, 1, H, W) metres.
"""

import torch
import torch.nn.functional as F
from kornia.geometry import Rt_to_matrix4x4, axis_angle_to_rotation_matrix, unproject_meshgrid
from torch import Tensor

NEAR = 1e-3
"""Metres. Nearer points count as behind the camera."""


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Bilinear, to (height, width), with the image's edges kept in place."""
    if maps.shape[-2:] == size:
        return maps
    return F.interpolate(maps, size, mode="bilinear", align_corners=False)


def pose_matrix(motion: Tensor) -> Tensor:
    """(B, 6) axis-angle in radians, then translation -> pose."""
    return Rt_to_matrix4x4(axis_angle_to_rotation_matrix(motion[:, :3]), motion[:, 3:, None])


def rescaled(camera: Tensor, factor: tuple[float, float], shift: tuple[float, float]) -> Tensor:
    """The camera whose (u, v) is `factor` * (u, v) + `shift`."""
    u, v, w = camera.unbind(1)
    return torch.stack([factor[0] * u + shift[0] * w, factor[1] * v + shift[1] * w, w], dim=1)


def pixel_rays(camera: Tensor, height: int, width: int) -> Tensor:
    """The point at depth 1 behind every pixel, (B, 3, H * W)."""
    rays = unproject_meshgrid(height, width, camera, device=camera.device, dtype=camera.dtype)
    return rays.flatten(1, 2).mT


class Reprojection:
    """Where one camera's pixels land in another, for any number of depth maps of one size."""

    def __init__(self, pose: Tensor, camera: Tensor, height: int, width: int) -> None:
        # grid = N K (R ray depth + t), with N onto grid_sample's [-1, 1]. Only the depth varies.
        projection = rescaled(camera, (2 / (width - 1), 2 / (height - 1)), (-1, -1)) @ pose[:, :3]
        self.per_metre = (projection[..., :3] @ pixel_rays(camera, height, width)).unflatten(2, (height, width))
        self.offset = projection[..., 3, None, None]

    def warp(self, other: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        """The other camera's image (B, C, H, W) seen from the first, and which points lie in front of it."""
        xy, z = torch.addcmul(self.offset, self.per_metre, depth).split([2, 1], dim=1)
        # Non-finite coordinates would index outside the image in grid_sample's backward pass.
        grid = (xy / z.clamp(min=NEAR)).nan_to_num().permute(0, 2, 3, 1)
        return F.grid_sample(other, grid, padding_mode="border", align_corners=True), z > NEAR
