"""The camera, its lens distortion, and the calibration files that describe one."""

from perception_datasets.camera.model import NEAR_SHAPE, Camera, Size, same_shape, size_of, size_text

__all__ = ["NEAR_SHAPE", "Camera", "Size", "same_shape", "size_of", "size_text"]
