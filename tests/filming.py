"""Small clips with known motion: a camera that drives down a textured tunnel."""

import av
import cv2
import numpy as np
from PIL import Image

from perception_datasets.camera import Camera

SIZE = (160, 96)
FOV = 80
_NOISE = cv2.resize(np.random.default_rng(0).integers(0, 256, (64, 256, 3), np.uint8), None, fx=8, fy=8)


def view(metres, size=SIZE, yaw=0.0, tilt=0.0):
    """From `metres` along a tunnel of radius 6 m, turned by `yaw` and looking down by `tilt` radians."""
    c = Camera.from_fov(FOV, size)
    x, y = np.meshgrid((np.arange(c.width) - c.cx) / c.fx, (np.arange(c.height) - c.cy) / c.fy)
    y, z = y * np.cos(tilt) + np.sin(tilt), np.cos(tilt) - y * np.sin(tilt)
    x, z = x * np.cos(yaw) + z * np.sin(yaw), z * np.cos(yaw) - x * np.sin(yaw)
    along = (metres + (6 * z / np.hypot(x, y)).clip(max=30)) * 8
    around = (np.arctan2(y, x) / np.pi + 1) * 255
    return cv2.remap(_NOISE, along.astype(np.float32), around.astype(np.float32), cv2.INTER_LINEAR)


def drive(count, step=0.3, size=SIZE, start=0.0):
    return [view(start + step * number, size) for number in range(count)]


def write_video(path, frames, rate=10, rotation=0, pixel_aspect=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options={"crf": "10", "preset": "ultrafast"})
        stream.height, stream.width = frames[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return path


def write_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write_frames(folder, frames, suffix=".png"):
    for number, frame in enumerate(frames):
        write_image(folder / f"frame{number}{suffix}", frame)
    return folder
