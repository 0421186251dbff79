"""What each texture looks like. Every painter draws a different variant each time it is called."""

from perception_datasets.world.assets.artwork import cars, facades, figures, greenery, heavy, signs, surfaces
from perception_datasets.world.assets.artwork.palette import PAINTERS

__all__ = ["PAINTERS", "cars", "facades", "figures", "greenery", "heavy", "signs", "surfaces"]
