"""The camera, its lens distortion, and the calibration files that describe one."""

from perception_datasets.camera.model import Camera, Size

__all__ = ["Camera", "Size"]
