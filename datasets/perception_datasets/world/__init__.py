"""The built-in virtual world: procedural streets with exact labels, depth and poses."""

from perception_datasets.world.cache import WorldReader, open_world
from perception_datasets.world.rendering.looks import LOOKS

__all__ = ["LOOKS", "WorldReader", "open_world"]
