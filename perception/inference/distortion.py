"""Running a network that knows only pinhole cameras on the pixels of a lens that distorts."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from perception.geometry.warping import resize
from perception_datasets import Camera, Size, resize_image
from perception_datasets.camera.remapping import covered, distort, undistort

Maps = dict[str, Tensor]
"""The network's outputs, each (1, C, h, w)."""
WIDEST = 0.5
"""The most that the wide view adds on each side, in image sides. Beyond it the middle would be too small."""
FADE = 0.08
"""In image heights. The first view fades into the wide one over this band, since their depths never quite agree."""


def through_lens(
    pinhole: Callable[[NDArray[np.uint8], Camera], Maps], image: NDArray[np.uint8], camera: Camera, size: Size
) -> tuple[Maps, NDArray[np.bool_]]:
    """The maps of `pinhole` on the image's own pixels, and which of these it saw, at twice its input `size`.

    The first view is undistorted as in training. That cuts off a barrel lens's rim, so a wider view follows.
    """
    width, height = 2 * size[0], 2 * size[1]  # remapping blurs, and the network's halving hides that
    image, camera = resize_image(image, (width, height)), camera.resized((width, height))
    maps: Maps = {}
    seen = np.zeros((height, width), bool)
    for left, top in _margins(camera):
        view = camera.cropped(-left, -top, (width + 2 * left, height + 2 * top))
        window = np.s_[top : top + height, left : left + width]
        inside = cv2.distanceTransform(seen.view(np.uint8), cv2.DIST_L2, 3)
        kept = torch.from_numpy(inside / (FADE * height)).clamp(max=1)
        padded = cv2.copyMakeBorder(image, top, top, left, left, cv2.BORDER_REPLICATE)
        for name, values in pinhole(undistort(view, padded), view.undistorted()).items():
            planes = resize(values, padded.shape[:2])[0].cpu().contiguous().numpy()
            moved = np.stack([distort(view, plane)[window] for plane in planes])
            new = torch.from_numpy(moved)[None].to(values.device)
            maps[name] = new.lerp(maps[name], kept.to(new.device)) if name in maps else new
        seen |= covered(view)[window]
    return maps, seen


@lru_cache(maxsize=4)
def _margins(camera: Camera) -> list[tuple[int, int]]:
    """The pixels that each view adds on the left and right, and above and below. Views keep the image's shape."""
    if covered(camera).all():
        return [(0, 0)]
    places = (camera.rays() @ camera.matrix().T)[..., :2] / camera.size
    share = min(float(abs(places - 0.5).max()) - 0.5, WIDEST)
    return [(0, 0), (round(share * camera.width) + 2, round(share * camera.height) + 2)]
