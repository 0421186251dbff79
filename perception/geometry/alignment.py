"""Direct image alignment: the pose under which a depth map best warps one frame onto another.

SfM damages depth while the poses are wrong, and a pose network needs far more steps to become right
than a pretrained depth network needs to be ruined. Alignment gives good poses from the first step, in the
depth map's own scale, so the photometric loss has no reason to drag that scale.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from perception.geometry.warping import NEAR, pixel_rays, rescaled

LEVELS = ((32, 10), (64, 8), (128, 6), (256, 4))
"""Coarse to fine: the image's width in pixels, and how many poses are tried there, a Gauss-Newton step apart."""
OUTLIER = 0.1
"""When poses are compared, no pixel costs more than this difference in grey."""
HIDDEN = 0.01
"""A sample that is more than this share hidden is not used."""


@torch.no_grad()
def align(
    frame: Tensor, other: Tensor, depth: Tensor, camera: Tensor, guess: Tensor, visible: Tensor | None = None
) -> Tensor:
    """Refine the pose `guess`, from `frame` to `other`, on the pixels that are `visible` (B, 1, H, W) in both.

    Images are RGB (B, 3, H, W); the rest is as in `warping`.
    """
    hidden = torch.zeros_like(depth) if visible is None else (~visible).to(depth.dtype)
    maps = torch.cat([_grey(frame), _grey(other), 1 / depth, hidden], dim=1)
    solver = _Solver(guess)
    pose = None
    for width, iterations in LEVELS:
        level = _Level(maps, camera, width)
        # The guess can be wild and steps can diverge, so a level hands on the best pose that it met.
        tried = [(guess, level.compare(guess).cost)]
        if pose is None:
            rest = solver.rest.expand_as(guess)
            pose = _best([(rest, level.compare(rest).cost), *tried])
        for _ in range(iterations - 1):
            match = level.compare(pose)
            tried.append((pose, match.cost))
            pose = solver.step(pose, *level.linearise(match))
        pose = _best([*tried, (pose, level.compare(pose).cost)])
    assert pose is not None
    return pose


class _Match(NamedTuple):
    """What the frame's N pixels meet in the other image under one pose. Maps are (B, C, N)."""

    cost: Tensor
    """(B, 1, 1)."""
    rays: Tensor
    closeness: Tensor
    slopes: Tensor
    residual: Tensor
    error: Tensor
    inside: Tensor
    share: Tensor
    """`inside`, scaled to a sum of 1."""


class _Level:
    """Both images at one `width`. On a GPU an iteration costs what it launches, so all that it can is done here."""

    def __init__(self, maps: Tensor, camera: Tensor, width: int) -> None:
        full_height, full_width = maps.shape[-2:]
        height = max(round(full_height * width / full_width), 4)
        small = F.interpolate(maps, (height, width), mode="bilinear", antialias=True)
        grey, other, inverse_depth, hidden = small.split(1, dim=1)
        sx, sy = width / full_width, height / full_height
        lens = rescaled(camera, (sx, sy), ((sx - 1) / 2, (sy - 1) / 2))
        self.grey = grey.flatten(2)
        self.points = F.pad(pixel_rays(lens, height, width) / inverse_depth.flatten(2), (0, 0, 0, 1), value=1)
        self.visible = (hidden.flatten(2) < HIDDEN).to(maps.dtype)
        self.most_hidden = self.visible * HIDDEN
        self.one = torch.ones_like(self.grey)

        # A border that counts as hidden many times over marks all that falls outside the image.
        slopes = _sobel(other) * lens.diagonal(dim1=1, dim2=2)[:, :2, None, None]
        colours = F.pad(torch.cat([other, slopes], dim=1), (1, 1, 1, 1), mode="replicate")
        self.other = torch.cat([colours, F.pad(hidden, (1, 1, 1, 1), value=1e6)], dim=1)
        to_grid = rescaled(lens, (2 / (width + 1), 2 / (height + 1)), (2 / (width + 1) - 1, 2 / (height + 1) - 1))
        self.to_grid = to_grid[:, :2].mT

    def compare(self, pose: Tensor) -> _Match:
        points = torch.bmm(pose[:, :3], self.points)
        closeness = points[:, 2:].clamp_(min=NEAR).reciprocal()  # what is behind the camera lands far outside
        rays = points * closeness
        grid = torch.bmm(rays.mT, self.to_grid).nan_to_num(2)
        sampled = F.grid_sample(self.other, grid[:, None], padding_mode="border", align_corners=True)
        seen, slopes, hidden = sampled[:, :, 0].split([1, 2, 1], dim=1)
        inside = hidden < self.most_hidden
        share = inside / inside.sum(2, keepdim=True, dtype=seen.dtype).clamp(min=1)
        residual = seen - self.grey
        residual = residual - torch.bmm(residual, share.mT)  # a change of exposure
        error = residual.abs()
        cost = torch.bmm(error.clamp(max=OUTLIER), self.visible.mT)
        return _Match(cost, rays, closeness, slopes, residual, error, inside, share)

    def linearise(self, match: _Match) -> tuple[Tensor, Tensor]:
        """Gauss-Newton's Hessian (B, 6, 6) and gradient (B, 6, 1), by rotation and then by translation."""
        # Cauchy weights, so that traffic and wrong depth count little.
        spread = torch.baddbmm(self.one[..., :1], match.error, match.share.mT, beta=2e-4, alpha=2)
        relative = match.error / spread
        weight = match.inside / torch.addcmul(self.one, relative, relative)

        radial = (match.slopes * match.rays[:, :2]).sum(1, keepdim=True)
        by_ray = torch.cat([match.slopes, -radial], dim=1)
        rows = torch.cat([match.rays.cross(by_ray, dim=1), by_ray * match.closeness, match.residual], dim=1)
        products = torch.bmm(rows[:, :6] * weight, rows.mT)
        return products[..., :6], products[..., 6:]


class _Solver:
    """Takes Levenberg-Marquardt steps on poses."""

    def __init__(self, like: Tensor) -> None:
        eye = torch.eye(6, dtype=like.dtype, device=like.device)
        self.rest = eye[:4, :4].contiguous()
        self.damping, self.floor = 1 + 1e-2 * eye, 1e-4 * eye
        skew = torch.linalg.cross(eye[None, :3, :3], eye[:, None, :3])
        self.twists = F.pad(torch.cat([skew, eye[:, 3:, None]], dim=2), (0, 0, 0, 1)).flatten(1)
        """The derivative of a pose (16,) by each of the six ways to move."""

    def step(self, pose: Tensor, hessian: Tensor, gradient: Tensor) -> Tensor:
        uphill = torch.linalg.solve_ex(torch.addcmul(self.floor, hessian, self.damping), gradient).result
        # Cayley's map of a twist T, 2 (I - T / 2)^-1 - I, is a rigid motion, and the exponential to second order.
        matrix = torch.addmm(self.rest.flatten(), uphill[..., 0], self.twists, alpha=0.5).view_as(pose)
        return pose.lerp(torch.linalg.solve_ex(matrix, pose).result, 2)


def _best(tried: list[tuple[Tensor, Tensor]]) -> Tensor:
    """For each image, the first pose of the lowest cost."""
    poses, costs = (torch.stack(each) for each in zip(*tried, strict=True))
    # A pose that is not finite has a finite cost, since it shows the border.
    costs = (costs + 0 * poses.sum((2, 3), keepdim=True)).nan_to_num(torch.inf)
    return poses.gather(0, costs.argmin(0, keepdim=True).expand(1, *poses.shape[1:]))[0]


def _grey(image: Tensor) -> Tensor:
    red, green, blue = image.split(1, dim=1)
    return (0.299 * red).add(green, alpha=0.587).add(blue, alpha=0.114)


def _sobel(grey: Tensor) -> Tensor:
    """The slopes across and down, (B, 2, h, w). As a convolution, a GPU would compute them in TF32."""
    x = F.pad(grey / 8, (1, 1, 1, 1), mode="replicate")
    across, down = x[..., 2:] - x[..., :-2], x[:, :, 2:] - x[:, :, :-2]
    across = (across[:, :, 2:] + across[:, :, :-2]).add(across[:, :, 1:-1], alpha=2)
    return torch.cat([across, (down[..., 2:] + down[..., :-2]).add(down[..., 1:-1], alpha=2)], dim=1)
