"""Predictions in the file formats that other tools read."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO

import av
import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from perception_datasets import Camera, Size, size_of

BAND_PIXELS = 1 << 18
"""A point cloud is made in bands of about this size, to bound its memory."""
TICK = Fraction(1, 90_000)
"""Seconds. The usual frame rates have a whole number of these to a frame."""
_POINT = [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("red", "u1"), ("green", "u1"), ("blue", "u1")]
LABELLED_POINT = np.dtype([*_POINT, ("label", "u1")])


def kitti_depth(depth: NDArray[np.float32]) -> NDArray[np.uint16]:
    """256 to the metre. 0 means unknown, so no known depth rounds to it; 256 m and beyond are 65535."""
    return (np.rint(depth * 256).clip(1, 65535) * (depth > 0)).astype(np.uint16)


def cloud_header(count: int, point: np.dtype) -> bytes:
    """Of a binary PLY file of `count` records of the type `point`."""
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {count}"]
    lines += [f"property {'uchar' if point[name] == np.uint8 else 'float'} {name}" for name in point.names or ()]
    return "\n".join([*lines, "end_header\n"]).encode()


def write_cloud(
    file: BinaryIO,
    image: NDArray[np.uint8],
    depth: NDArray[np.float32],
    labels: NDArray[np.uint8] | None,
    camera: Camera,
) -> None:
    """Binary PLY: for each pixel of known depth, metres in the camera's frame, its colour and its label."""
    point = np.dtype(_POINT) if labels is None else LABELLED_POINT
    file.write(cloud_header(int(np.count_nonzero(depth > 0)), point))
    height, width = depth.shape
    step = max(BAND_PIXELS // width, 1)
    for top in range(0, height, step):
        band = slice(top, top + step)
        known = depth[band] > 0
        rays = camera.cropped(0, top, (width, len(known))).rays()
        columns = [*(rays[known] * depth[band][known, None]).T, *image[band][known].T]
        columns += [] if labels is None else [labels[band][known]]
        file.write(np.rec.fromarrays(columns, dtype=point).tobytes())


def compact_depth(depth: NDArray[np.float32]) -> NDArray[np.float16]:
    """Rounded to 8 significant bits, which moves it by at most 0.45% and halves its compressed size."""
    return ((depth.astype(np.float16).view(np.uint16) + 4) & 0xFFF8).view(np.float16)


def encoded(values: NDArray, kind: str, **options: int) -> bytes:
    """A whole file: `NPY`, or one of Pillow's formats."""
    file = io.BytesIO()
    if kind == "NPY":
        np.save(file, values)
    else:
        Image.fromarray(values).save(file, kind, **options)
    return file.getvalue()


def png(values: NDArray[np.uint8] | NDArray[np.uint16]) -> bytes:
    """Of one channel. OpenCV's default, which codes only runs, suits maps and takes half of Pillow's least time."""
    return cv2.imencode(".png", values)[1].tobytes()


def video_frame(pixels: NDArray[np.uint8], size: Size) -> av.VideoFrame:
    """RGB as `video_writer` takes it. An odd side gains a pixel, and a frame of another shape gets black bars."""
    if size_of(pixels) != size:
        pixels = np.asarray(ImageOps.pad(Image.fromarray(pixels), size))
    if size[0] % 2 or size[1] % 2:
        pixels = np.pad(pixels, ((0, size[1] % 2), (0, size[0] % 2), (0, 0)), "edge")
    return av.VideoFrame.from_ndarray(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p")


@contextmanager
def video_writer(
    file: BinaryIO, size: Size, rate: Fraction, bit_rate: float
) -> Iterator[Callable[[av.VideoFrame, float], None]]:
    """Takes frames and their times in seconds, and writes an MP4 that browsers play, of at most `bit_rate`."""
    options = {"preset": "superfast", "crf": "21", "maxrate": str(round(bit_rate)), "bufsize": str(round(bit_rate))}
    options |= {"colorspace": "smpte170m", "bf": "0"}  # the matrix that OpenCV applies; B-frames shift uneven times
    try:
        with av.open(file, "w", format="mp4") as container:
            stream = container.add_stream("libx264", rate.limit_denominator(1001), options, time_base=TICK)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
            last = -1

            def write(frame: av.VideoFrame, time: float) -> None:
                nonlocal last
                frame.pts = last = max(round(time / TICK), last + 1)
                frame.time_base = TICK
                container.mux(stream.encode(frame))

            yield write
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from None
