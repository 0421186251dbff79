"""Looking at a user's footage for what their config leaves open: the size of its frames, and the camera's tilt."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from perception.config.fitting import CustomDomain, Survey, custom_domains
from perception.config.load import build_config, load_settings
from perception.config.run import Config
from perception.config.validation import validated
from perception.ranks import Ranks
from perception_datasets import size_of
from perception_datasets.custom.clips import Clip, find_clips, find_photos, usual_size
from perception_datasets.custom.labelled import find_pictures
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.custom.tilt import CLIPS, measure_tilt
from perception_datasets.io.atomic import write_atomically
from perception_datasets.io.files import cache_name, read_json, stamps

FORMAT = 1
"""Raise this when either is measured differently."""


def load_surveyed_config(
    preset_or_file: str | Path, overrides: Mapping[str, Any] | None = None, ranks: Ranks | None = None
) -> Config:
    """Any config. The main rank surveys its footage, or finds that in the cache, and tells the others."""
    settings = load_settings(preset_or_file, overrides)
    cache_dir = Path(validated(str, settings.get("cache_dir", Config.cache_dir), "cache_dir")).expanduser()
    domains = [domain for domain in custom_domains(settings) if domain.needs_survey]
    surveys = (ranks or Ranks()).on_main(lambda: {domain.place: survey(domain, cache_dir) for domain in domains})
    return build_config(settings, surveys, preset_or_file)


def survey(domain: CustomDomain, cache_dir: Path) -> Survey:
    root, masks = Path(str(domain.dataset.root)), Preprocessor(mask=domain.mask).files
    if domain.dataset.name == "photos":
        return Survey(usual_size(find_photos(root, masks)))
    if domain.dataset.name == "labelled":
        return Survey(usual_size(list(find_pictures(root / "images").values())))

    clips = find_clips(root, masks)[:CLIPS]
    files = [file for clip in clips for file in clip.files] + masks
    path = cache_dir / f"survey-{cache_name(FORMAT, stamps(files), domain)}.json"
    if not path.exists():
        write_atomically(path, json.dumps(_survey_clips(domain, clips)))
    (width, height), tilt = read_json(path)
    return Survey((width, height), tilt)


def _survey_clips(domain: CustomDomain, clips: list[Clip]) -> Survey:
    frame_size = size_of(next(clips[0].frames()))
    if not (domain.camera and domain.needs_tilt):
        return Survey(frame_size)
    preprocess = Preprocessor(domain.camera.sized(frame_size), domain.mask)
    return Survey(frame_size, measure_tilt(clips, preprocess, domain.training_size(frame_size)))
