"""Undistortion inside a graph, through the same views of the lens as prediction takes."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from perception.inference.distortion import coverage
from perception.inference.plans import Maps
from perception_datasets import Camera, Size
from perception_datasets.camera.remapping import distort, undistort

SPACING = 4
"""Pixels of the network's input between the stored points of a warp. A lens is smooth, and whole warps are large."""


class Lens(nn.Module):
    """Takes the images of `camera` at twice the network's `input_size`, since halving hides the blur of a warp."""

    def __init__(self, camera: Camera, input_size: Size) -> None:
        super().__init__()
        self.input_size, self.size = input_size, (2 * input_size[0], 2 * input_size[1])
        views, seen = coverage(camera.resized(self.size))
        straightening, bending = [], []
        for lens, (rows, columns), _ in views:
            in_image = _places(lens.size, self.size, columns.start, rows.start)
            straightening.append(self._stored(undistort(lens, in_image)))
            bending.append(self._stored(distort(lens, _places(lens.size, lens.size, 0, 0))[rows, columns]))
        self.straightening, self.bending = nn.Buffer(torch.cat(straightening)), nn.Buffer(torch.cat(bending))
        self.first_share = nn.Buffer(self._stored(views[-1].kept[..., None].numpy()))
        self.cameras = nn.Buffer(torch.from_numpy(np.stack([view.lens.resized(input_size).matrix() for view in views])))
        self.seen = None if seen.all() else nn.Buffer(torch.tensor(seen))
        """False on the rim of a fisheye that no pinhole view reaches, (H, W)."""

    def forward(self, pinhole: Callable[..., Maps], image: Tensor, mount: Tensor | None) -> Maps:
        """The maps of `pinhole` on the own pixels of `image` (B, 3, H, W). All views go through it as one batch."""
        batch, views = image.shape[0], len(self.cameras)
        straight = _warp(image.repeat(views, 1, 1, 1), _whole(self.straightening, batch, self.size))
        mounts = None if mount is None else mount.repeat(views, 1)
        maps = pinhole(F.avg_pool2d(straight, 2), _for_each(self.cameras, batch), mounts)
        bending = _whole(self.bending, batch, self.input_size)
        maps = {name: _warp(values, bending) for name, values in maps.items()}
        if views == 1:
            return maps
        share = _whole(self.first_share, batch, self.input_size)
        pairs = {name: values.unflatten(0, (2, batch)) for name, values in maps.items()}
        return {name: wide + share * (first - wide) for name, (first, wide) in pairs.items()}

    def _stored(self, values: NDArray) -> Tensor:
        """(H, W, C) -> (1, C, h, w), with the corners kept in place."""
        points = [side // SPACING for side in self.input_size[::-1]]
        planes = torch.tensor(values, dtype=torch.float32).permute(2, 0, 1)[None]
        return F.interpolate(planes, points, mode="bilinear", align_corners=True).contiguous()


def _places(size: Size, inner: Size, left: int, top: int) -> NDArray[np.float32]:
    """Of each pixel of an image of `size`, (H, W, 2). The edges of the window `inner` are at -1 and 1."""
    x, y = np.meshgrid((np.arange(size[0]) - left + 0.5) / inner[0], (np.arange(size[1]) - top + 0.5) / inner[1])
    return 2 * np.dstack([x, y]).astype(np.float32) - 1


def _for_each(by_view: Tensor, batch: int) -> Tensor:
    """(views, ...) -> (views * batch, ...)."""
    return by_view[:, None].expand(-1, batch, *by_view.shape[1:]).flatten(0, 1)


def _whole(stored: Tensor, batch: int, size: Size) -> Tensor:
    """Repeated before it is enlarged, or the enlarged warp would be folded into the file as a constant."""
    return F.interpolate(_for_each(stored, batch), size[::-1], mode="bilinear", align_corners=True)


def _warp(values: Tensor, places: Tensor) -> Tensor:
    return F.grid_sample(values, places.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)
