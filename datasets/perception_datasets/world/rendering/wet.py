"""What a wet road mirrors, taken from the picture itself."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from perception_datasets import Camera
from perception_datasets.world.assets.mesh import Label
from perception_datasets.world.rendering.looks import mottled
from perception_datasets.world.scene.relief import GROUND

Floats = NDArray[np.float32]


def reflections(
    picture: Floats, labels: NDArray[np.uint8], depth: Floats, camera: Camera, pose: NDArray[np.float64], wet: float
) -> Floats:
    """Each column is mirrored about the foot of whatever stands beyond the ground, and drawn out into streaks."""
    rows, columns = labels.shape
    row = np.arange(rows)[:, None]
    foot = np.maximum.accumulate(np.where(np.isin(labels, GROUND), 0, row), 0)
    mirrored = picture[(2 * foot - row).clip(0, rows - 1), np.arange(columns)]
    streaks = uniform_filter(mirrored, (rows // 12 + 1, columns // 100 + 1, 1))

    rays = np.einsum("ij,hwj->ihw", pose[:3, :3].astype(np.float32), camera.rays())
    x, y = rays[:2] * np.minimum(depth, 500) + pose[:2, 3, None, None].astype(np.float32)
    puddles = (0.65 + 0.25 * mottled(22 * x, 5 * y) + 0.1 * mottled(150 * x, 150 * y)).clip(0.1, 1.2)
    grazing = (1 + rays[2]).clip(0, 1) ** 4
    paved = np.isin(labels, (Label.ROAD, Label.SIDEWALK))
    return streaks * (wet * paved * puddles * (0.02 + 0.3 * grazing)).astype(np.float32)[..., None]
