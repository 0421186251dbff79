"""From a decoded video frame to the RGB pixels that a player shows."""

from fractions import Fraction
from functools import lru_cache
from threading import Lock

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorTrc
from numpy.typing import NDArray

from perception_datasets import Size

HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
"""PQ and HLG."""
_TONE_MAPPING = Lock()


def shown_size(frame: av.VideoFrame, pixel_aspect: Fraction) -> Size:
    width, height = round(frame.width * pixel_aspect), frame.height
    return (height, width) if _orientation(frame)[0] else (width, height)


def shown_pixels(frame: av.VideoFrame, pixel_aspect: Fraction) -> NDArray[np.uint8]:
    """(H, W, 3): upright, with square pixels, and in standard dynamic range."""
    is_transposed, across, down = _orientation(frame)
    frame = _tone_mapped(frame) if frame.color_trc in HDR else frame
    size = round(frame.width * pixel_aspect), frame.height
    pixels = frame.reformat(*size, "rgb24", interpolation="BICUBIC", threads=1).to_ndarray()
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if is_transposed else pixels)[::down, ::across], np.uint8)


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether rows become columns; then 1, or -1 if mirrored, across and down."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    # It takes (x, y) to (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    is_transposed = abs(b) > abs(a)
    across, down = (c, b) if is_transposed else (a, d)
    return is_transposed, -1 if across < 0 else 1, -1 if down < 0 else 1


def _tone_mapped(frame: av.VideoFrame) -> av.VideoFrame:
    with _TONE_MAPPING:
        graph = _tone_mapper(frame.width, frame.height, frame.format.name, frame.color_trc, frame.color_primaries)
        graph.vpush(frame)
        return graph.vpull()


@lru_cache(maxsize=4)
def _tone_mapper(width: int, height: int, pixel_format: str, *_colours: int) -> Graph:
    """FFmpeg's. It takes seconds to build its tables, so all videos and threads share one."""
    graph = Graph()
    graph.link_nodes(
        graph.add("buffer", f"video_size={width}x{height}:pix_fmt={pixel_format}:time_base=1/1000"),
        graph.add("scale", "out_transfer=bt709:out_primaries=bt709:intent=perceptual"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph
