"""A run's settings as one flat table, for trackers and comparisons."""

from collections.abc import Iterator
from typing import Any

import yaml

from perception.config.load import to_yaml
from perception.config.run import Config


def dotted_settings(config: Config) -> dict[str, Any]:
    """By the keys that flags take, such as `targets.kitti.batch`."""
    settings = yaml.safe_load(to_yaml(config))
    del settings["format"]
    return dict(_leaves(settings))


def _leaves(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
