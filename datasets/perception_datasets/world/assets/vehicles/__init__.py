"""Vehicles at their real sizes, centred on the origin and heading along +y."""

from perception_datasets.world.assets.vehicles.cars import car, pickup, van
from perception_datasets.world.assets.vehicles.lorries import articulated_lorry, lorry
from perception_datasets.world.assets.vehicles.parts import BRIGHT, NEUTRAL
from perception_datasets.world.assets.vehicles.transit import bus, tram

__all__ = ["BRIGHT", "NEUTRAL", "articulated_lorry", "bus", "car", "lorry", "pickup", "tram", "van"]
