"""Sizes for a source that is only a folder of labelled frames."""

from collections.abc import Mapping

from perception.config.fitting import Survey, custom_domains
from perception.config.shorthand import domain_settings
from perception.config.validation import Settings, section
from perception_datasets import NEAR_SHAPE, Size, same_shape


def fit_labelled_sources(settings: Settings, surveys: Mapping[str, Survey]) -> None:
    """With a frozen encoder, such a source trains on whole, plain frames, so that each is encoded only once.

    Frames that have no camera, and the shape of a target's, are seen at that target's size, as in prediction.
    """
    if section(section(settings, "model"), "encoder").get("trained_blocks") != 0:
        return
    domains, customs = domain_settings(settings), list(custom_domains(settings))
    target_sizes: dict[Size, Size] = {}
    for target in (custom for custom in customs if custom.place.startswith("targets.")):
        frame_size = (
            surveys[target.place].frame_size if target.place in surveys else domains[target.place].get("frame_size")
        )
        if frame_size:
            target_sizes.setdefault((frame_size[0], frame_size[1]), target.training_size(frame_size))
    for custom in customs:
        is_labelled_source = custom.place.startswith("sources.") and custom.dataset.name == "labelled"
        if is_labelled_source and custom.size is None and custom.place in surveys:
            frame_size, source = surveys[custom.place].frame_size, domains[custom.place]
            alike = [
                size
                for shape, size in target_sizes.items()
                if not custom.camera and same_shape(shape, frame_size, NEAR_SHAPE)
            ]
            source["size"] = alike[0] if alike else custom.training_size(frame_size)
            for key, value in (("batch", 1), ("jitter", 0), ("flip", False)):
                source.setdefault(key, value)
