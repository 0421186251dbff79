"""A shared model's `model.yaml`, in a folder or on the Hugging Face hub.

It holds only what prediction needs. No field can name a file, a host or a module, so it carries nothing out of
the machine that wrote it, and starts nothing on the one that reads it.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import PositiveInt, TypeAdapter

from perception.config.model import EncoderConfig, ModelConfig
from perception.config.run import Config, Domain, Stage
from perception.config.validation import require, validated
from perception_datasets import DatasetSpec, InputError, Size
from perception_datasets.camera.spec import CameraSpec
from perception_datasets.classes import OwnClass
from perception_datasets.custom.preprocessing import Mask
from perception_datasets.io.documents import parse_yaml, read_document

SHARED = "model.yaml"
WEIGHTS = "model.safetensors"
SHARED_FORMAT = 1
HUB = "hf:"
LOADING_OPTIONS = re.compile(r"pretrained.*|checkpoint_path|cache_dir|device")
"""Those of `timm.create_model` that say where weights come from or go, and not what the network is."""
_ON_HUB = re.compile(rf"{HUB}(?P<repo_id>[\w.-]+/[\w.-]+)(@(?P<revision>\w[\w-]*([./][\w-]+)*))?", re.ASCII)
_NO_DATA = DatasetSpec("labelled", root="not shared")
"""Every domain of a `Config` needs a dataset. These domains are paused, so it is never opened."""


@dataclass
class SharedTarget:
    """What lets prediction know a target's images, as in `Domain`."""

    size: Size
    frame_size: Size | None = None
    camera: CameraSpec | None = None
    mask_boxes: tuple[tuple[float, float, float, float], ...] | None = None
    """Null for a target with no mask."""
    mask_image: PositiveInt | None = None
    """Targets with one number had one picture as their mask. It is in the notes of the weights."""

    def domain(self) -> Domain:
        image = f"mask {self.mask_image}" if self.mask_image else None
        mask = None if self.mask_boxes is None else Mask(image, self.mask_boxes)
        return Domain(self.size, _NO_DATA, camera=self.camera, mask=mask, frame_size=self.frame_size, paused=True)


@dataclass
class SharedModel:
    classes: str | list[OwnClass]
    model: ModelConfig
    targets: list[SharedTarget] = field(default_factory=list)
    """They and their heads are called by `target_name`."""
    source_sizes: list[Size] = field(default_factory=list)
    trained_agnostic_head: bool = True

    def __post_init__(self) -> None:
        check_encoder(self.model.encoder)
        self.config()

    def config(self) -> Config:
        """As a run's, with no data to train on."""
        sources = {f"source_{k}": Domain(size, _NO_DATA, paused=True) for k, size in enumerate(self.source_sizes, 1)}
        targets = {target_name(index): target.domain() for index, target in enumerate(self.targets)}
        stage = Stage(1, {"source_labels": 1}, supervise_agnostic_head=self.trained_agnostic_head)
        return Config(sources, targets, stages={"trained": stage}, classes=self.classes, model=self.model)

    def to_yaml(self) -> str:
        settings = {"format": SHARED_FORMAT, **TypeAdapter(SharedModel).dump_python(self, mode="json")}
        return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)


def target_name(index: int) -> str:
    return f"target_{index + 1}"


def check_encoder(encoder: EncoderConfig) -> None:
    require(re.fullmatch(r"\w[\w.-]*", encoder.name), f"the encoder {encoder.name!r} is not a plain name of timm's")
    require(encoder.weights in ("hub", "random"), "the encoder's `weights` cannot name a file")
    for key, value in encoder.options.items():
        require(not LOADING_OPTIONS.fullmatch(key), f"the encoder's option {key} is not allowed")
        require(_is_plain(value), f"the encoder's option {key} may hold only numbers and single words")


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return bool(re.fullmatch(r"\w*", value)) if isinstance(value, str) else isinstance(value, int | float | None)


def read_shared(folder: Path) -> SharedModel:
    path = folder / SHARED
    settings = parse_yaml(read_document(path), path)
    if not (isinstance(settings, dict) and "format" in settings):
        raise InputError(f"{path} was not written by perception-share.")
    if (version := settings.pop("format")) != SHARED_FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads format {SHARED_FORMAT}. Upgrade.")
    return validated(SharedModel, settings, str(path))


def find_shared(name: Path | str) -> Path | None:
    """The folder of a shared model, or None if `name` is not one. Only names that start with `hf:` go to the hub."""
    is_on_hub = str(name).startswith(HUB)
    folder = _download(str(name)) if is_on_hub else Path(name).expanduser()
    if not (folder / SHARED).is_file():
        return None
    if not (folder / "config.yaml").exists():
        return folder
    if is_on_hub:  # training would read it, and import the modules that it names
        raise InputError(f"{name} has a config.yaml, which a shared model never has. Its copy is in {folder}.")
    return None


def _download(name: str) -> Path:
    """Only its two files, both of one commit."""
    from huggingface_hub import hf_hub_download

    if not (place := _ON_HUB.fullmatch(name)):
        raise InputError(f"A model on the hub is {HUB}OWNER/NAME or {HUB}OWNER/NAME@REVISION, not {name}.")
    try:
        folder = Path(hf_hub_download(place["repo_id"], SHARED, revision=place["revision"])).parent
        hf_hub_download(place["repo_id"], WEIGHTS, revision=folder.name)
    except Exception as error:  # the hub's client raises many kinds
        raise InputError(
            f"Cannot get {name} from the Hugging Face hub or its cache ({type(error).__name__}). It needs the "
            f"{SHARED} and {WEIGHTS} that perception-share writes, and `hf auth login` if it is private."
        ) from error
    return folder
