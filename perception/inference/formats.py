"""Predictions in the file formats that other tools read."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from perception_datasets import Camera, Size, size_of

BAND_PIXELS = 1 << 18
"""A point cloud is made in bands of about this size, to bound its memory."""
TICK = Fraction(1, 90_000)
"""Seconds. The usual frame rates have a whole number of these to a frame."""
_POINT = [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("red", "u1"), ("green", "u1"), ("blue", "u1")]


def kitti_depth(depth: NDArray[np.float32]) -> NDArray[np.uint16]:
    """256 to the metre. 0 means unknown, so no known depth rounds to it; 256 m and beyond are 65535."""
    return (np.rint(depth * 256).clip(1, 65535) * (depth > 0)).astype(np.uint16)


def write_cloud(
    file: BinaryIO,
    image: NDArray[np.uint8],
    depth: NDArray[np.float32],
    labels: NDArray[np.uint8] | None,
    camera: Camera,
) -> None:
    """Binary PLY: for each pixel of known depth, metres in the camera's frame, its colour and its label."""
    fields = _POINT if labels is None else [*_POINT, ("label", "u1")]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {np.count_nonzero(depth > 0)}"]
    header += [f"property {'uchar' if kind == 'u1' else 'float'} {name}" for name, kind in fields]
    file.write("\n".join([*header, "end_header\n"]).encode())
    height, width = depth.shape
    step = max(BAND_PIXELS // width, 1)
    for top in range(0, height, step):
        band = slice(top, top + step)
        known = depth[band] > 0
        rays = camera.cropped(0, top, (width, len(known))).rays()
        columns = [*(rays[known] * depth[band][known, None]).T, *image[band][known].T]
        columns += [] if labels is None else [labels[band][known]]
        file.write(np.rec.fromarrays(columns, dtype=np.dtype(fields)).tobytes())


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


@contextmanager
def video_writer(
    file: BinaryIO, size: Size, rate: Fraction, bit_rate: float
) -> Iterator[Callable[[NDArray[np.uint8], float], None]]:
    """Takes RGB frames and their times in seconds, and writes an MP4 that browsers play, of at most `bit_rate`.

    That needs even sides, so an odd one gains a pixel. A frame of another shape gets black bars.
    """
    padding = (0, size[1] % 2), (0, size[0] % 2), (0, 0)
    options = {"preset": "veryfast", "crf": "20", "maxrate": str(round(bit_rate)), "bufsize": str(round(bit_rate))}
    options |= {"colorspace": "smpte170m", "bf": "0"}  # the matrix that PyAV applies; B-frames shift uneven times
    try:
        with av.open(file, "w", format="mp4") as container:
            stream = container.add_stream("libx264", rate.limit_denominator(1001), options, time_base=TICK)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.pix_fmt = size[0] + size[0] % 2, size[1] + size[1] % 2, "yuv420p"
            last = -1

            def write(pixels: NDArray[np.uint8], time: float) -> None:
                nonlocal last
                if size_of(pixels) != size:
                    pixels = np.asarray(ImageOps.pad(Image.fromarray(pixels), size))
                frame = av.VideoFrame.from_ndarray(np.pad(pixels, padding, "edge"), "rgb24")
                frame.pts = last = max(round(time / TICK), last + 1)
                frame.time_base = TICK
                container.mux(stream.encode(frame))

            yield write
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from None
