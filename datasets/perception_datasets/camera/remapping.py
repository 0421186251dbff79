"""Moving pixels between the image that a lens gave and the one that a pinhole with its matrix would have given."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from perception_datasets.camera.distortion import fold_radii
from perception_datasets.camera.model import Camera, size_of


def undistort(camera: Camera, image: NDArray, nearest: bool = False) -> NDArray:
    """From the original pixels to the undistorted ones, at the camera's size. Labels need `nearest`."""
    return _remap(image, _original_places(camera), nearest) if camera.distorts else image


def distort(camera: Camera, values: NDArray) -> NDArray:
    """Back from the undistorted pixels to the original ones. Those not `covered` repeat the edge."""
    return _remap(values, _undistorted_places(camera), False) if camera.distorts else values


def covered(camera: Camera) -> NDArray[np.bool_]:
    """The original pixels that the undistorted image shows, (H, W). A barrel lens loses its rim."""
    return _inside(_undistorted_places(camera))


def filled(camera: Camera) -> NDArray[np.bool_]:
    """The undistorted pixels that the original image shows, (H, W). A pincushion lens leaves a rim empty."""
    return _inside(_original_places(camera))


@lru_cache(maxsize=4)
def _original_places(camera: Camera) -> NDArray:
    """Where each undistorted pixel lies in the original image, (H, W, 2)."""
    build = cv2.fisheye.initUndistortRectifyMap if camera.fisheye else cv2.initUndistortRectifyMap
    matrix = camera.matrix(float)
    places = np.dstack(build(matrix, np.array(camera.distortion, float), np.eye(3), matrix, camera.size, cv2.CV_32FC1))
    # Past the fold, OpenCV would mirror the image back in. Such pixels are sent far out of it.
    points = camera.undistorted().rays()[..., :2]
    folded = np.linalg.norm(points, axis=-1) > fold_radii(camera.distortion, camera.fisheye)[0]
    places[folded] = 100 * camera.fx * points[folded]
    return places


@lru_cache(maxsize=4)
def _undistorted_places(camera: Camera) -> NDArray:
    """Where each original pixel lies in the undistorted image, (H, W, 2)."""
    return (camera.rays()[..., :2] * (camera.fx, camera.fy) + (camera.cx, camera.cy)).astype(np.float32)


def _inside(places: NDArray) -> NDArray[np.bool_]:
    return np.asarray(((places >= -0.5) & (places <= np.array(size_of(places)) - 0.5)).all(-1))


def _remap(values: NDArray, places: NDArray, nearest: bool) -> NDArray:
    if size_of(values) != size_of(places):
        raise ValueError(f"A camera of size {size_of(places)} cannot move a map of size {size_of(values)}.")
    method = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    return cv2.remap(values, places[..., 0], places[..., 1], method, borderMode=cv2.BORDER_REPLICATE)
