"""Labels as people draw them: around a fence, a tree's crown or a wheel, and not around each of its gaps."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import grey_closing

from perception_datasets import Camera
from perception_datasets.world.assets.mesh import LABEL, TEXTURE, Label, Mesh
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.rendering.raycast import Rays, cast
from perception_datasets.world.rendering.renderer import Rendering

GAPS = {Label.VEGETATION: 1 / 55, Label.BICYCLE: 1 / 30}
"""The widest gap that is closed, as a share of the image's mean side."""
KEPT = {
    Label.VEGETATION: (Label.POLE, Label.LIGHT, Label.SIGN, Label.PERSON, Label.RIDER),
    Label.BICYCLE: (Label.PERSON, Label.RIDER),
}
"""What is still outlined when it shows in those gaps."""


def close_gaps(view: Rendering, mesh: Mesh, camera: Camera, pose: NDArray[np.float64]) -> Rendering:
    """A closed pixel takes the label and the depth of what closes it. Nothing in front of that is covered."""
    labels = view.labels.copy()
    depth = view.depth.copy()

    def cover(label: Label, closeness: NDArray[np.float32], allowed: NDArray[np.bool_]) -> None:
        gaps = allowed & (closeness > 1.01 / depth)
        labels[gaps] = label
        depth[gaps] = 1 / closeness[gaps]

    if (labels == Label.FENCE).any():
        cover(Label.FENCE, _unbroken_fences(mesh, camera, pose), np.ones_like(labels, bool))
    for label, gap in GAPS.items():
        size = 2 * round(gap * math.sqrt(labels.size) / 2 - 0.2) + 1
        own = labels == label
        if size > 1 and own.any():
            cover(label, grey_closing(own / depth, size), ~np.isin(labels, KEPT[label]))
    return Rendering(view.radiance, labels, depth)


def _unbroken_fences(mesh: Mesh, camera: Camera, pose: NDArray[np.float64]) -> NDArray[np.float32]:
    """The inverse depth of the fences if they had no holes, which near the camera are too wide for a closing."""
    fences = mesh[mesh[:, 0, LABEL] == Label.FENCE]
    fences[..., TEXTURE] = texture(np.random.default_rng(0), "plain")
    return cast(fences, Rays(camera.matrix(float) @ np.linalg.inv(pose)[:3], camera.height, camera.width))[1]
