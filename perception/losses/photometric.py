"""Monodepth2's self-supervision. Images are float32 RGB (B, 3, H, W) in [0, 1]; maps are (B, 1, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from perception.geometry.warping import Reprojection, resize
from perception.losses.compiling import compilable
from perception.losses.ssim import PhotometricError

TIE = 1e-5
"""Handicap of the unwarped frames. They would otherwise win wherever the pose is still the identity."""


@compilable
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
    others, motions = torch.stack(neighbours), torch.stack(poses)
    if visible is not None:
        frame, others = frame * visible, others * visible
    full = torch.stack([resize(depth.reciprocal(), frame.shape[-2:]) for depth in depths]).reciprocal()
    errors = []
    for k, piece in _pieces(full, dim=1):
        seen = None if visible is None else visible[k]
        errors += _reprojection_losses(piece, frame[k], others[:, k], motions[:, k], camera[k], seen)
    rough = sum(smoothness(depth, frame, visible) / 2**scale for scale, depth in enumerate(depths))
    return torch.stack(errors).mean() + smooth / len(depths) * rough


def _pieces(x: Tensor, dim: int) -> list[tuple[slice, Tensor]]:
    """Each with its place in `x`. A CPU is fastest on what fits in its cache, and a GPU with few launches."""
    if not x.is_cpu:
        return [(slice(None), x)]
    return [(slice(k, k + 1), piece) for k, piece in enumerate(x.split(1, dim))]


def _reprojection_losses(
    depths: Tensor, frame: Tensor, others: Tensor, poses: Tensor, camera: Tensor, visible: Tensor | None
) -> list[Tensor]:
    """`depths` are stacked by scale, and `others` and `poses` by neighbour."""
    error, view = PhotometricError(frame), Reprojection(poses, camera, *frame.shape[-2:])
    # The auto-mask: a pixel that matches better unwarped moves with the camera, and gives no gradient.
    unwarped = error(others).amin(0) + TIE
    # Every scale is compared at full size. Settling the loss at once frees those activations.
    return [
        _settled(_least_error(scales, view, others, error, unwarped, visible), [scales, poses])
        for _, scales in _pieces(depths, dim=0)
    ]


@compilable
def _least_error(
    depths: Tensor, view: Reprojection, others: Tensor, error: PhotometricError, best: Tensor, visible: Tensor | None
) -> Tensor:
    warped, usable = view.warp(others, depths[:, None])
    if visible is not None:
        usable = usable & visible & (view.warp(visible.float(), depths[:, None].detach())[0] > 0.99)
    for candidate, is_usable in zip(error(warped).unbind(1), usable.unbind(1), strict=True):
        best = candidate.where(is_usable & ~(candidate >= best), best)  # a NaN wins, so that it is noticed
    return best.mean()
