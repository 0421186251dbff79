"""Footage whose camera is given by its height alone, and the camera files that a run leaves for its targets."""

import json
from dataclasses import asdict
from pathlib import Path

from perception.config.fitting import CustomDomain
from perception.config.run import Config
from perception.config.shorthand import domain_settings
from perception.config.validation import Settings, section
from perception_datasets import Camera, Size
from perception_datasets.custom.card import Card
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.io.atomic import write_atomically, writing
from perception_datasets.io.files import read_json
from perception_datasets.mapping.keyframes import AREA, at_area

FIRST_GUESS = 80.0
"""Degrees across, from which the search starts."""
LENS = ("fx", "fy", "cx", "cy", "width", "height", "distortion")
CAMERAS = "cameras"


def lacking_lenses(settings: Settings) -> dict[str, Settings]:
    """By place, the `camera` settings of footage that hold a height and no lens."""
    cameras = {place: section(x, "camera") for place, x in domain_settings(settings).items() if x.get("footage")}
    given = {place: {key for key, value in camera.items() if value is not None} for place, camera in cameras.items()}
    return {place: cameras[place] for place, keys in given.items() if keys - {"tilt"} == {"mount_height"}}


def measured_lens(domain: CustomDomain, frame_size: Size, cache_dir: Path) -> Settings:
    """The camera settings that the footage fits. `domain` has the `FIRST_GUESS`."""
    from perception_datasets.custom.self_calibration import find_lens  # most commands have no use for COLMAP

    root, size = Path(str(domain.dataset.root)), at_area(Camera.from_fov(FIRST_GUESS, frame_size), AREA).size
    card = Card(root, Preprocessor(domain.camera, domain.mask), size, domain.selection, cache_dir)
    if not (path := card.cache.path(".json", "lens")).exists():
        lens = find_lens(card)
        write_atomically(path, json.dumps({key: getattr(lens, key) for key in LENS}))
    return read_json(path)


def save_cameras(run: Path, config: Config) -> None:
    """Those of the user's own targets, as `--camera` and `camera: {file: ...}` take them."""
    for name, target in config.targets.items():
        if target.camera and (size := target.frame_size or target.camera.size):
            with writing(run / CAMERAS):
                (run / CAMERAS).mkdir(exist_ok=True)
            known = {key: value for key, value in asdict(target.camera.resolve(size)).items() if value or value == 0.0}
            write_atomically(run / CAMERAS / f"{name}.json", json.dumps(known, indent=1))
