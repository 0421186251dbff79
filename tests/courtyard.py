"""A walled, textured yard in which every pixel's depth and every pose is known."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from perception.reconstruction.guide import Guess
from perception_datasets import Camera, Reader, class_set, resize_map

CAMERA = replace(Camera.from_fov(70, (416, 240)), mount_height=1.5)
ROAD, WALL, SKY, CAR = map(class_set("19").index, ("road", "building", "sky", "car"))
VAN = np.s_[110:160, 60:130]
"""It keeps its place in the image, as one does that drives ahead."""


def _texture():
    rng = np.random.default_rng(0)
    layers = [
        cv2.resize(rng.normal(size=(side, side)), (2048, 2048), interpolation=cv2.INTER_CUBIC) for side in (128, 512)
    ]
    return (128 + 35 * sum(layers)).clip(0, 255).astype(np.uint8)


_TEXTURE = _texture()


def drive(count, turn=0.0, step=0.4):
    """Camera-to-world poses along an arc of `turn` degrees."""
    poses, place = [], np.zeros(3)
    for yaw in np.linspace(-turn / 2, turn / 2, count):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_euler("y", yaw, degrees=True).as_matrix(), place
        poses.append(pose)
        place = place + step * pose[:3, 2]
    return poses


def look(pose, camera=CAMERA):
    """The image, labels and depth."""
    rays, origin = camera.rays() @ pose[:3, :3].T, pose[:3, 3]
    with np.errstate(divide="ignore"):
        reaches = np.stack([(at - origin[k]) / rays[..., k] for k, at in ((1, 1.5), (0, -7), (0, 7), (2, 26))])
    reaches[reaches <= 0] = np.inf
    surface, depth = reaches.argmin(0), reaches.min(0)
    x, y, z = np.moveaxis(origin + rays * depth[..., None], -1, 0)
    across, along = np.choose(surface, [x, y + 14, y + 24, y + 34]), np.where(surface == 3, x, z)
    places = [(25 * values + 400).astype(np.float32) for values in (across, along)]
    grey = cv2.remap(_TEXTURE, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    labels = np.where(y < -6, SKY, np.where(surface == 0, ROAD, WALL)).astype(np.uint8)
    grey[labels == SKY] = 230
    grey[VAN], labels[VAN], depth[VAN] = _TEXTURE[:50, :70], CAR, 6
    return np.dstack([grey] * 3), labels, depth.astype(np.float32)


class Drive(Reader):
    def __init__(self, poses, camera=CAMERA, mask=None):
        self.poses, self.views, self.stated, self.mask = poses, [look(pose) for pose in poses], camera, mask
        self.keys = [f"yard/{index}" for index in range(len(poses))]
        self.offers = frozenset({"camera"} if mask is None else {"camera", "visible"})

    def image(self, index):
        return self.views[index][0]

    def camera(self, index):
        return self.stated

    def visible(self, index):
        return self.mask

    def files(self, index, fields=()):
        return []

    def guide(self, error=lambda index: 1.2):
        """It knows the labels. Its depth is off by `error`, and by up to a tenth more across the image."""

        def guess(image, camera):
            index = np.argmin([cv2.norm(image, view[0], cv2.NORM_L1) for view in self.views])
            _, labels, depth = self.views[index]
            wrong = depth * error(index) * np.linspace(0.9, 1.1, CAMERA.width, dtype=np.float32)
            return Guess(resize_map(labels, camera.size), resize_map(wrong, camera.size))

        return guess
