"""Monodepth2's self-supervision. Images are float32 RGB (B, 3, H, W) in [0, 1]; maps are (B, 1, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from perception.geometry.warping import Reprojection, resize
from perception.losses.ssim import PhotometricError

TIE = 1e-5
"""Handicap of the unwarped frames. They would otherwise win wherever the pose is still the identity."""


def smoothness(depth: Tensor, image: Tensor, visible: Tensor | None = None) -> Tensor:
    """Edge-aware, at the depth's own size. Dividing by the mean keeps it from pushing everything away."""
    inverse, shown = 1 / depth, _visible_cells(depth, visible)
    inverse = inverse / _image_mean(inverse, shown)
    small = F.interpolate(image, depth.shape[-2:], mode="area")

    def along(axis: int) -> Tensor:
        weights = (-small.diff(dim=axis).abs().mean(1, keepdim=True)).exp()
        if shown is not None:
            weights = weights * (shown & shown.roll(1, axis)).narrow(axis, 1, weights.shape[axis])
        return (inverse.diff(dim=axis) * weights).abs().mean()

    return along(3) + along(2)


def without_scale_gradient(depth: Tensor, visible: Tensor | None = None) -> Tensor:
    """The same depth, but a loss on it can change only each image's shape, and not its mean inverse depth."""
    closeness = _image_mean(1 / depth, _visible_cells(depth, visible))
    return depth * (closeness / closeness.detach())


def _visible_cells(depth: Tensor, visible: Tensor | None) -> Tensor | None:
    return None if visible is None else F.interpolate(visible.float(), depth.shape[-2:], mode="area") > 0.99


def _image_mean(values: Tensor, where: Tensor | None) -> Tensor:
    if where is None:
        return values.mean((2, 3), keepdim=True)
    # The small constant keeps the mean at 1 for an image with no visible cell.
    return ((values * where).sum((2, 3), keepdim=True) + 1e-8) / (where.sum((2, 3), keepdim=True) + 1e-8)


def _settled(loss: Tensor, inputs: list[Tensor]) -> Tensor:
    """The same value and gradients, but taken now: of the graph back to `inputs`, only those gradients are kept."""
    if not loss.requires_grad:
        return loss
    inputs = [x for x in inputs if x.requires_grad]
    gradients = torch.autograd.grad(loss, inputs, retain_graph=True)  # other losses share a part of it
    return loss.detach() + sum(((x - x.detach()) * slope).sum() for x, slope in zip(inputs, gradients, strict=True))


def sfm_loss(
    depths: list[Tensor],
    frame: Tensor,
    neighbours: list[Tensor],
    poses: list[Tensor],
    camera: Tensor,
    smooth: float,
    visible: Tensor | None = None,
) -> Tensor:
    """Minimum reprojection error with auto-masking, plus smoothness: a mean over scales, pixels and the batch.

    Pixels that are not `visible`, in any of the frames, are neither compared nor compared with.
    """
    height, width = frame.shape[-2:]
    if visible is not None:
        frame, *neighbours = (image * visible for image in (frame, *neighbours))
    error = PhotometricError(frame)
    views = [Reprojection(pose, camera, height, width) for pose in poses]
    # The auto-mask: a pixel that matches better unwarped moves with the camera, and gives no gradient.
    unwarped = torch.stack([error(other) for other in neighbours]).amin(0) + TIE

    def at_scale(scale: int, depth: Tensor) -> Tensor:
        full, best = 1 / resize(1 / depth, (height, width)), unwarped
        for view, other in zip(views, neighbours, strict=True):
            warped, usable = view.warp(other, full)
            if visible is not None:
                usable = usable & visible & (view.warp(visible.float(), full.detach())[0] > 0.99)
            candidate = error(warped)
            best = candidate.where(usable & ~(candidate >= best), best)  # a NaN wins, so that it is noticed
        return best.mean() + smooth / 2**scale * smoothness(depth, frame, visible)

    # Every scale is compared at full size, so memory holds the activations of only one at a time.
    return torch.stack([_settled(at_scale(k, depth), [depth, *poses]) for k, depth in enumerate(depths)]).mean()
