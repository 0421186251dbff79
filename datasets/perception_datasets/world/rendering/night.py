"""Artificial light, in units of the night sky's: headlights, street lamps, windows, and their glow in the lens."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from perception_datasets import Camera
from perception_datasets.world.assets.mesh import Label
from perception_datasets.world.rendering.looks import Weather
from perception_datasets.world.scene.site import Lamp
from perception_datasets.world.scene.street import Street

Floats = NDArray[np.float32]
WINDOW = np.array([[1.0], [0.75], [0.42]], np.float32)
VEHICLE_LAMPS = {"head": np.array([900, 880, 780]), "tail": np.array([170, 7, 4])}


class LampPools:
    """The light of street lamps and of other vehicles, as a plan of 60 by 120 m."""

    PER_METRE = 4

    def __init__(self, lamps: list[Lamp], colour: Floats) -> None:
        self.colour = colour
        x = np.arange(-30, 30, 1 / self.PER_METRE, dtype=np.float32)
        y = np.arange(-5, 115, 1 / self.PER_METRE, dtype=np.float32)
        self.plan = np.zeros((len(y), len(x)), np.float32)
        for (lamp_x, lamp_y, height), kind in lamps:
            if kind != "tail" and lamp_y < 100:
                reach = 0.8 * height if kind == "street" else 2.5
                along = np.exp(-np.minimum(((y - lamp_y) / reach) ** 2, 30), dtype=np.float32)
                across = np.exp(-np.minimum(((x - lamp_x) / reach) ** 2, 30), dtype=np.float32)
                self.plan += np.outer(along, across * (1.5 if kind == "street" else 0.15))
        self.plan += 0.06 * any(lamp.kind == "street" for lamp in lamps)

    def light(self, x: Floats, y: Floats, height: Floats, normal: Floats) -> Floats:
        rows, columns = self.plan.shape
        column = ((x + 30) * self.PER_METRE).clip(0, columns - 1).astype(np.intp)
        row = ((y + 5) * self.PER_METRE).clip(0, rows - 1).astype(np.intp)
        return self.colour * (self.plan[row, column] * (0.6 + 0.4 * normal[2]) * (1.2 - height / 8).clip(0.1, 1))


def headlights(points: Floats, normal: Floats, label: Floats, pose: NDArray[np.float64]) -> Floats:
    """The dipped beam of the camera's vehicle, about 1 on the road ahead. Signs throw it back."""
    x = points[0] - np.float32(pose[0, 3])
    y = np.maximum(points[1] - np.float32(pose[1, 3]) - 1, 0.01)
    spread = np.exp(-np.minimum((x / (1.2 + 0.42 * y)) ** 2, 20))
    dipped = 0.05 + ((0.9 - points[2]) / (0.3 + 0.03 * y)).clip(0, 1)
    beam = spread * (y / 3).clip(0, 1) / (1 + (y / 15) ** 2)
    return beam * np.where(label == Label.SIGN, 1.5, dipped * (1 + np.abs(normal[1])))


def lit_windows(uv: Floats, colour: Floats, glass: Floats, height: Floats) -> Floats:
    """A facade's texture repeats once for each window, so the repeat decides whether a light is on."""
    across, up = np.floor(uv)
    chance = (np.sin(across * 12.9 + up * 78.2 + colour[0] * 437) * 437.5) % 1
    return WINDOW * ((glass > 0.4) * (chance - 0.75 + 0.3 * (height < 3)).clip(0, 1) * 30)


def lamp_glows(street: Street, weather: Weather, camera: Camera, pose: NDArray[np.float64], depth: Floats) -> Floats:
    """The lamps that are in sight, as discs of light (H, W, 3)."""
    glows = np.zeros((*depth.shape, 3), np.float32)
    for position, kind in street.lamps:
        ground = float(street.relief.height(position[1])) if street.relief else 0
        x, y, z = (np.add(position, (0, 0, ground)) - pose[:3, 3]) @ pose[:3, :3]
        if z < 2:
            continue
        u = round(camera.fx * x / z + camera.cx)
        v = round(camera.fy * y / z + camera.cy)
        if not (0 <= u < camera.width and 0 <= v < camera.height) or depth[v, u] < z - 0.5:
            continue
        radius = camera.fx * (0.16 if kind == "street" else 0.07) / z
        spread = max(radius, 0.8)
        reach = int(3 * spread)
        window = np.s_[max(v - reach, 0) : v + reach + 1, max(u - reach, 0) : u + reach + 1]
        across = (np.arange(camera.width)[window[1]] - u) / spread
        down = (np.arange(camera.height)[window[0]] - v) / spread
        colour = 70 * weather.street_light[:, 0] if kind == "street" else VEHICLE_LAMPS[kind]
        glows[window] += np.exp(-(across**2) - down[:, None] ** 2)[..., None] * colour * radius / spread
    return glows


def bloom(picture: Floats) -> Floats:
    """The halo that a lens draws around bright lights."""
    rows, columns = picture.shape[:2]
    coarse = (max(columns // 4, 1), max(rows // 4, 1))
    spread = float(np.sqrt(rows * columns)) / 350
    halos = []
    for channel in (picture - 12).clip(0, 600).transpose(2, 0, 1):
        bright = np.asarray(Image.fromarray(channel).resize(coarse, Image.Resampling.BOX))
        halo = 0.15 * gaussian_filter(bright, spread) + 0.2 * gaussian_filter(bright, 4 * spread)
        halos.append(Image.fromarray(halo).resize((columns, rows), Image.Resampling.BILINEAR))
    return np.stack([np.asarray(halo) for halo in halos], -1)
