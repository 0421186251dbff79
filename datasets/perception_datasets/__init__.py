"""Finds and decodes street datasets. Knows nothing of networks or training."""

from perception_datasets.camera import NEAR_SHAPE, Camera, Size, same_shape, size_of, size_text
from perception_datasets.classes import IGNORE, ClassSet, class_set
from perception_datasets.errors import InputError
from perception_datasets.reader import Reader, evenly_spaced
from perception_datasets.sample import Field, Sample, resize_image, resize_map
from perception_datasets.spec import CUSTOM, DatasetSpec, World

__all__ = [
    "CUSTOM", "IGNORE", "NEAR_SHAPE",
    "Camera", "ClassSet", "DatasetSpec", "Field", "InputError", "Reader", "Sample", "Size", "World",
    "class_set", "evenly_spaced", "resize_image", "resize_map", "same_shape", "size_of", "size_text",
]  # fmt: skip
