"""Looking at a user's footage for what their config leaves open: its frames' size, and the camera's lens and tilt."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from perception.config.fitting import CustomDomain, Survey, custom_domains
from perception.config.load import build_config, load_settings
from perception.config.run import Config
from perception.config.shorthand import domain_settings
from perception.config.validation import Settings, section
from perception.data.lenses import FIRST_GUESS, LENS, lacking_lenses, measured_lens
from perception.ranks import Ranks
from perception_datasets import Camera, Size
from perception_datasets.custom.card import Card
from perception_datasets.custom.clips import find_photos, open_clips, usual_size
from perception_datasets.custom.labelled import find_pictures
from perception_datasets.custom.preprocessing import Preprocessor


def load_surveyed_config(
    preset_or_file: str | Path,
    overrides: Mapping[str, Any] | None = None,
    ranks: Ranks | None = None,
    saved: Config | None = None,
    check: Callable[[Config], object] = lambda _: None,
) -> Config:
    """Any config. The main rank surveys its footage, or finds that in the cache, and tells the others.

    A run that is resumed keeps what its `saved` config had derived. `check` sees the config before any decoding.
    """
    settings, ranks = load_settings(preset_or_file, overrides), ranks or Ranks()
    if saved:
        _keep_derived(settings, saved)
    lacking = lacking_lenses(settings)
    for camera in lacking.values():
        camera["fov"] = FIRST_GUESS
    domains = [domain for domain in custom_domains(settings) if domain.needs_survey]
    surveys = ranks.on_main(lambda: {domain.place: Survey(_frame_size(domain)) for domain in domains})
    draft = build_config(settings, surveys, preset_or_file)
    ranks.on_main(lambda: check(draft))
    for domain in (domain for domain in domains if domain.place in lacking):
        ranks.print(f"Finding the lens of {domain.place}.", sys.stderr)
        lens = ranks.on_main(partial(measured_lens, domain, surveys[domain.place].frame_size, Path(draft.cache_dir)))
        lacking[domain.place].update(lens, fov=None)
        found = Camera(**lens)
        distortion = f"k1 {found.distortion[0]:g}" if found.distorts else "no distortion"
        ranks.print(f"It has fov {found.fov:.1f} degrees, focal length {found.fx:g} px and {distortion}.", sys.stderr)
    for domain in (domain for domain in custom_domains(settings) if domain.needs_tilt):
        surveys[domain.place] = ranks.on_main(partial(_with_tilt, domain, surveys[domain.place], Path(draft.cache_dir)))
    config = build_config(settings, surveys, preset_or_file, teach=True)
    if saved and config.sources.keys() != saved.sources.keys():  # it began without those worlds
        return build_config(settings, surveys, preset_or_file)
    return config


def _keep_derived(settings: Settings, saved: Config) -> None:
    lacking = lacking_lenses(settings)
    for place, domain in domain_settings(settings).items():
        if old := saved.domains.get(place.partition(".")[2]):
            for key in ("footage_frames", "video_stream"):
                domain.setdefault(key, getattr(old, key))
            if domain.get("footage") and old.camera and (camera := section(domain, "camera")):
                camera.setdefault("tilt", old.camera.tilt)
                camera.update({key: getattr(old.camera, key) for key in LENS} if place in lacking else {})


def _frame_size(domain: CustomDomain) -> Size:
    root, masks = Path(str(domain.dataset.root)), Preprocessor(mask=domain.mask).files
    if domain.dataset.name == "photos":
        return usual_size(find_photos(root, masks))
    if domain.dataset.name == "labelled":
        return usual_size(list(find_pictures(root / "images").values()))
    return open_clips(root, masks, domain.selection.stream or 0)[0][0].size


def _with_tilt(domain: CustomDomain, survey: Survey, cache_dir: Path) -> Survey:
    assert domain.camera
    preprocess = Preprocessor(domain.camera.sized(survey.frame_size), domain.mask)
    size = domain.training_size(survey.frame_size)
    return survey._replace(
        tilt=Card(Path(str(domain.dataset.root)), preprocess, size, domain.selection, cache_dir).tilt()
    )
