"""Monodepth2's self-supervision. Images are float32 RGB (B, 3, H, W) in [0, 1]; maps are (B, 1, H, W)."""

import torch
import torch.nn.functional as F
from kornia.losses import inverse_depth_smoothness_loss
from torch import Tensor

from perception.geometry.warping import Reprojection, resize
from perception.losses.ssim import PhotometricError

TIE = 1e-5
"""Handicap of the unwarped frames. They would otherwise win wherever the pose is still the identity."""


def smoothness(depth: Tensor, image: Tensor) -> Tensor:
    """Edge-aware, at the depth's own size. Dividing by the mean keeps it from pushing everything away."""
    inverse = 1 / depth
    small = F.interpolate(image, depth.shape[-2:], mode="area")
    return inverse_depth_smoothness_loss(inverse / inverse.mean((2, 3), keepdim=True), small)


def without_scale_gradient(depth: Tensor) -> Tensor:
    """The same depth, but a loss on it can change only each image's shape, and not its mean inverse depth."""
    closeness = (1 / depth).mean((2, 3), keepdim=True)
    return depth * (closeness / closeness.detach())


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
        return best.mean() + smooth / 2**scale * smoothness(depth, frame)

    # Every scale is compared at full size, so memory holds the activations of only one at a time.
    return torch.stack([_settled(at_scale(k, depth), [depth, *poses]) for k, depth in enumerate(depths)]).mean()
