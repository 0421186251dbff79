"""Running a network that knows only pinhole cameras on the pixels of a lens that distorts."""

from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from perception.geometry.warping import resize
from perception.inference.plans import Maps, Plan, View
from perception_datasets import Camera, Size, resize_image
from perception_datasets.camera.remapping import covered, distort, undistort

WIDEST = 0.5
"""The most that the wide view adds on each side, in image sides. Beyond it the middle would be too small."""
FADE = 0.08
"""In image heights. The first view fades into the wide one over this band, since their depths never quite agree."""


def through_lens(
    image: NDArray[np.uint8], camera: Camera, size: Size, head: str
) -> Plan[tuple[Maps, NDArray[np.bool_]]]:
    """The network's maps on the image's own pixels, and which of these it saw, at twice its input `size`.

    The first view is undistorted as in training. That cuts off a barrel lens's rim, so a wider view follows.
    """
    doubled = 2 * size[0], 2 * size[1]  # remapping blurs, and the network's halving hides that
    image, camera = resize_image(image, doubled), camera.resized(doubled)
    views = []
    for (left, top), (lens, *_) in zip(margins(camera), coverage(camera)[0], strict=True):
        padded = cv2.copyMakeBorder(image, top, top, left, left, cv2.BORDER_REPLICATE)
        views.append(View.stretched(undistort(lens, padded), lens.undistorted(), size, head))
    return Plan(views, partial(_bend_back, camera))


def _bend_back(camera: Camera, outputs: list[Maps]) -> tuple[Maps, NDArray[np.bool_]]:
    maps: Maps = {}
    parts, seen = coverage(camera)
    for (lens, window, kept), output in zip(parts, outputs, strict=True):
        for name, values in output.items():
            planes = resize(values.contiguous(), lens.size[::-1])[0].numpy()
            new = torch.from_numpy(np.stack([distort(lens, plane)[window] for plane in planes]))[None]
            maps[name] = new.lerp_(maps[name], kept) if name in maps else new
    return maps, seen


class Part(NamedTuple):
    """One view's."""

    lens: Camera
    window: tuple[slice, slice]
    """Where the image lies in it."""
    kept: Tensor
    """The share of the earlier views in each pixel."""


@lru_cache(maxsize=4)
def coverage(camera: Camera) -> tuple[list[Part], NDArray[np.bool_]]:
    """The views, and the pixels that any of them sees."""
    width, height = camera.size
    parts, seen = [], np.zeros((height, width), bool)
    for left, top in margins(camera):
        lens = camera.cropped(-left, -top, (width + 2 * left, height + 2 * top))
        window = np.s_[top : top + height, left : left + width]
        inside = cv2.distanceTransform(seen.view(np.uint8), cv2.DIST_L2, 3)
        parts.append(Part(lens, window, torch.from_numpy(inside / (FADE * height)).clamp(max=1)))
        seen |= covered(lens)[window]
    return parts, seen


@lru_cache(maxsize=4)
def margins(camera: Camera) -> list[tuple[int, int]]:
    """The pixels that each view adds on the left and right, and above and below. Views keep the image's shape."""
    if covered(camera).all():
        return [(0, 0)]
    places = (camera.rays() @ camera.matrix().T)[..., :2] / camera.size
    share = min(float(abs(places - 0.5).max()) - 0.5, WIDEST)
    return [(0, 0), (round(share * camera.width) + 2, round(share * camera.height) + 2)]
