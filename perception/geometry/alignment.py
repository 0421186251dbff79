"""Direct image alignment: the pose under which a depth map best warps one frame onto another.

SfM damages depth while the poses are wrong, and a pose network needs far more steps to become right
than a pretrained depth network needs to be ruined. Alignment gives good poses from the first step, in the
depth map's own scale, so the photometric loss has no reason to drag that scale.
"""

from functools import partial

import torch
import torch.nn.functional as F
from kornia.color import rgb_to_grayscale
from kornia.filters import spatial_gradient
from torch import Tensor

from perception.geometry.warping import NEAR, pixel_rays, pose_matrix, rescaled

LEVELS = ((32, 10), (64, 8), (128, 6), (256, 4))
"""Coarse to fine: the image's width in pixels, and Gauss-Newton iterations at that width."""
OUTLIER = 0.1
"""When poses are compared, no pixel costs more than this difference in grey."""


@torch.no_grad()
def align(
    frame: Tensor, other: Tensor, depth: Tensor, camera: Tensor, guess: Tensor, visible: Tensor | None = None
) -> Tensor:
    """Refine the pose `guess`, from `frame` to `other`, on the pixels that are `visible` (B, 1, H, W) in both.

    Images are RGB (B, 3, H, W); the rest is as in `geometry`.
    """
    hidden = torch.zeros_like(depth) if visible is None else (~visible).float()
    maps = torch.cat([rgb_to_grayscale(frame), rgb_to_grayscale(other), 1 / depth, hidden], dim=1)
    full_height, full_width = frame.shape[-2:]
    pose = None
    for width, iterations in LEVELS:
        height = max(round(full_height * width / full_width), 4)
        small = F.interpolate(maps, (height, width), mode="bilinear", antialias=True)
        sx, sy = width / full_width, height / full_height
        lens = rescaled(camera, (sx, sy), ((sx - 1) / 2, (sy - 1) / 2))
        grey, other_grey, inverse_depth, hidden = small.split(1, dim=1)
        points = pixel_rays(lens, height, width) / inverse_depth.flatten(2)
        with_slopes = torch.cat([other_grey, spatial_gradient(other_grey)[:, 0], hidden], dim=1)
        linearise = partial(_gauss_newton, grey.flatten(1), with_slopes, points, lens)
        # The guess can be wild and steps can diverge, so a level hands on the best pose that it met.
        lowest, best = linearise(guess)[0].nan_to_num(torch.inf), guess
        if pose is None:
            rest = pose_matrix(guess.new_zeros(len(guess), 6))
            pose = torch.where((lowest < linearise(rest)[0])[:, None, None], guess, rest)
        for _ in range(iterations):
            cost, step = linearise(pose)
            best, lowest = torch.where((cost < lowest)[:, None, None], pose, best), torch.fmin(cost, lowest)
            pose = pose_matrix(step) @ pose
        pose = best
    return best


def _gauss_newton(grey: Tensor, other: Tensor, points: Tensor, camera: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
    """How badly `points` (B, 3, N) of colour `grey` (B, N) fit `other`, (B,), and a motion (B, 6) that helps.

    `other` holds that image's grey, its two slopes, and where both images are hidden.
    """
    points = pose[:, :3, :3] @ points + pose[:, :3, 3:]
    height, width = other.shape[-2:]
    closeness = 1 / points[:, 2].clamp(min=NEAR)
    x, y = points[:, 0] * closeness, points[:, 1] * closeness
    fx, fy, cx, cy = camera[:, 0, :1], camera[:, 1, 1:2], camera[:, 0, 2:], camera[:, 1, 2:]
    grid = torch.stack([(fx * x + cx) * 2 / (width - 1) - 1, (fy * y + cy) * 2 / (height - 1) - 1], dim=-1)
    sampled = F.grid_sample(other, grid[:, None].nan_to_num(), padding_mode="border", align_corners=True)
    seen, du, dv, hidden_there = sampled[:, :, 0].unbind(1)
    visible = other[:, -1].flatten(1) < 0.01
    inside = (grid.abs() < 1).all(-1) & (points[:, 2] > NEAR) & visible & (hidden_there < 0.01)

    residual = seen - grey
    count = inside.sum(1, keepdim=True).clamp(min=1)
    residual = residual - (residual * inside).sum(1, keepdim=True) / count  # a change of exposure
    # Cauchy weights, so that traffic and wrong depth count little.
    spread = (residual.abs() * inside).sum(1, keepdim=True) / count + 1e-4
    weight = inside / (1 + (residual / (2 * spread)) ** 2)

    dx, dy = du * fx, dv * fy
    radial = dx * x + dy * y
    by_rotation = [-dy - radial * y, dx + radial * x, dy * x - dx * y]
    jacobian = torch.stack([*by_rotation, dx * closeness, dy * closeness, -radial * closeness], dim=1)
    jacobian = jacobian.where(inside[:, None], 0)
    weighted = jacobian * weight[:, None]
    hessian = weighted @ jacobian.mT
    damping = torch.diag_embed(1e-2 * hessian.diagonal(dim1=1, dim2=2) + 1e-4)
    step = -torch.linalg.solve_ex(hessian + damping, weighted @ residual[..., None]).result[..., 0]
    return (residual.abs().clamp(max=OUTLIER) * visible).mean(1), step
