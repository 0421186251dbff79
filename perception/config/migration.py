"""A saved config of an earlier release lacks the newer settings, whose defaults would change what it trains on."""

from dataclasses import asdict

from perception.config.run import ROLES
from perception.config.shorthand import domain_settings
from perception.config.validation import Settings, section
from perception_datasets.custom.selection import UNBOUNDED
from perception_datasets.public.synthia import VIDEO_CAMERA


def migrate(saved: Settings) -> None:
    for domain in domain_settings(saved).values():
        datasets = [section(domain, role) for role in ROLES]
        if "footage_frames" not in domain and any(dataset.get("name") == "footage" for dataset in datasets):
            domain.update(footage_frames=UNBOUNDED.frames, video_stream=UNBOUNDED.stream)
        for dataset in datasets:
            if dataset.get("name") == "synthia":
                dataset.setdefault("camera", asdict(VIDEO_CAMERA))
