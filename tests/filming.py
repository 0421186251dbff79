"""Small clips with known motion: a camera that drives down a textured tunnel."""

from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import Image

from perception_datasets.camera import Camera
from perception_datasets.io.video import Video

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


def write_video(path, frames, rate=10, rotation=0, pixel_aspect=None, times=None, mirrored=False, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options={"crf": "10", "preset": "ultrafast"} | options)
        if times is not None:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 3000)
        stream.height, stream.width = frames[0].shape[:2]
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            if times is not None:
                frame.pts, frame.time_base = round(3000 * times[number]), Fraction(1, 3000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_two_cameras(path, front, rear):
    """The second stream has more bits, so FFmpeg rates it best."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("libx264", 10, options={"crf": crf}) for crf in ("20", "2")]
        for stream, frames in zip(streams, (front, rear), strict=True):
            stream.height, stream.width = frames[0].shape[:2]
            stream.disposition = av.stream.Disposition.default
        for stream, frames in zip(streams, (front, rear), strict=True):
            for frame in (*(av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames), None):
                container.mux(stream.encode(frame))
    return path


def joined(path, *parts):
    """Transport streams end to end, as a recorder writes them when it restarts."""
    path.write_bytes(b"".join(write_video(path, frames).read_bytes() for frames in parts))
    return path


def damage(path, number):
    with av.open(str(path)) as container:
        packet = list(container.demux())[number]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    return path


def video_frames(path, stream=0):
    return [frame.pixels() for frame in Video(path, stream).frames()]


def write_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write_frames(folder, frames, suffix=".png"):
    for number, frame in enumerate(frames):
        write_image(folder / f"frame{number}{suffix}", frame)
    return folder
