"""A trained run as a function from an image to labels and metres."""

import copy
import os
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from perception import runs
from perception.config.class_file import load_classes
from perception.config.input_size import input_size
from perception.config.run import AGNOSTIC, MAX_PIXELS, MIN_SIDE, Config
from perception.geometry.warping import resize
from perception.inference.cameras import CameraOptions, FoundCamera, Source, find_camera
from perception.inference.distortion import Maps, through_lens
from perception.inference.labelling import best_class, probability
from perception.inference.masks import masking_target, stored_masks, visible_pixels
from perception.inference.regrouping import class_groups
from perception.models.network import Network
from perception.models.weights import load_network
from perception.precision import default_precision
from perception_datasets import IGNORE, ClassSet, InputError, class_set, resize_image, resize_map
from perception_datasets.camera import Camera, Size, size_of, size_text
from perception_datasets.io.photos import read_photo


class Unknown(Enum):
    CAMERA = "take it from the EXIF or the run"


AnyImage = NDArray[np.uint8] | Image.Image | os.PathLike[str] | str
AnyCamera = Camera | os.PathLike[str] | str | Unknown | None
Skipped = Collection[Literal["labels", "confidence"]]
UNUSED_MOUNT = "This run's network does not take the camera's height or tilt, so they are unused."


@dataclass(frozen=True)
class Prediction:
    """Maps of the image's own size, (H, W). Those that the network has no decoder for are None.

    Masked pixels, and the rim of a fisheye that no pinhole view reaches, have label 255, confidence 0 and depth 0.
    """

    labels: NDArray[np.uint8] | None
    confidence: NDArray[np.float32] | None
    """The probability of the predicted class."""
    depth: NDArray[np.float32] | None
    """Metres along the optical axis. None unless the focal length is known."""
    lens: Camera | None = None
    """The camera of these maps."""
    camera_source: Source | None = None
    """Where that came from: the argument `fov` or `camera`, the photo's `exif`, or the `run`."""
    relative_depth: NDArray[np.float32] | None = None
    """In place of `depth` when no focal length is found: depth over its median, which is only good for pictures."""
    input_size: Size = (0, 0)
    """At which the network saw the image."""

    def hide(self, hidden: NDArray[np.bool_]) -> None:
        """Blanks the maps where `hidden`, of any size, is true."""
        for values in (self.labels, self.confidence, self.depth, self.relative_depth):
            if values is not None:
                values[resize_map(hidden, size_of(values))] = IGNORE if values is self.labels else 0


class Predictor:
    def __init__(self, network: Network, config: Config, device: torch.device | str = "cpu", step: int = 0) -> None:
        self.network = network.to(device).eval()
        self.config = config
        self.device = device
        self.step = step
        self.classes = class_set(config.classes)
        self.precision = default_precision(device)
        self.masks: dict[str, str] = {}
        """As `stored_masks` gives them."""

    @classmethod
    def load(
        cls,
        run: Path | str,
        device: torch.device | str = "cpu",
        *,
        classes: str | int | Path | None = None,
        encoder: Path | str | None = None,
        file: str = runs.MODEL,
    ) -> "Predictor":
        """A run folder, which needs no connection; or `base`, whose `encoder` comes from the hub or from a folder.

        `classes` is a built-in set's name, or a YAML file of classes that cover built-in ones.
        """
        run, wanted = runs.find_run(run), None if classes is None else load_classes(classes)
        network, notes = load_network(run, file, encoder)
        predictor = cls(network, runs.run_config(run), device, notes.get("step", 0))
        predictor.masks = notes["masks"] if "masks" in notes else stored_masks(predictor.config)
        if wanted:
            predictor.use_classes(wanted)
        return predictor

    def use_classes(self, classes: ClassSet) -> None:
        """Label with `classes` from now on. A pixel that belongs to none of them gets 255."""
        if not self.network.head_names:
            raise InputError("This run has no segmentation head, so it has no classes to choose.")
        self.network.groups = class_groups(self.config, classes)
        self.classes = classes

    def in_classes(self, classes: ClassSet) -> "Predictor":
        """Another predictor on the same weights, which labels with `classes`."""
        other = copy.copy(self)
        other.network = self.network.sharing_weights()
        other.use_classes(classes)
        return other

    def trained_head(self, target: str | None = None) -> str:
        """The agnostic head; or `target`'s, or the first, if only those have trained, as in CoaST's warm-up."""
        begun = [self.config.stages[name] for name, steps in self.config.stage_steps.items() if steps.start < self.step]
        others = self.network.head_names[1:]
        have_trained = others and any(stage.weights.get("source_labels") for stage in begun)
        if self.config.init_from or not have_trained or any(stage.trains_agnostic_head for stage in begun):
            return AGNOSTIC
        return target if target in others else others[0]

    def input_size(self, size: Size, camera: Camera | None = None) -> Size:
        """At which the network sees an image of `size`."""
        return input_size(self.config, size, camera)

    def __call__(
        self,
        image: AnyImage,
        camera: AnyCamera = Unknown.CAMERA,
        size: Size | None = None,
        head: str | None = None,
        output: Size | None = None,
        *,
        fov: float | None = None,
        mount_height: float | None = None,
        tilt: float | None = None,
        diagonal_fov: float | None = None,
        mask: str | bool = True,
        skip: Skipped = (),
    ) -> Prediction:
        """`image` is a file, a PIL image or RGB (H, W, 3). The network sees it at `size`; by default `input_size`.

        Metres need `fov`, horizontal and in degrees; or `diagonal_fov`; or `camera`, which may be a calibration
        file; or else the photo's EXIF or the run's own camera. `camera=None` skips depth. `mount_height` is in metres
        above the road, and `tilt` in degrees downwards. The maps come at the size `output`. `mask` is a target's
        name, or whether to apply the mask of the target whose camera took the image. `skip` saves the time of
        `confidence`, or of `labels` and with them their confidence.
        """
        given = Path(camera).expanduser() if isinstance(camera, str | os.PathLike) else camera
        options = CameraOptions(fov, None if given is Unknown.CAMERA else given, mount_height, tilt, diagonal_fov)
        source = Path(image).expanduser() if isinstance(image, str | os.PathLike) else image
        pixels, head = _rgb(source), head or self.trained_head()
        if camera is None and not options.has_focal_length:
            found = FoundCamera(None, None)
            prediction = self._predict(pixels, None, size, head, output, skip)
            return self._masked(prediction, size_of(pixels), found, head, mask)
        if options.mount and not self.network.takes_mount:
            warnings.warn(UNUSED_MOUNT, stacklevel=2)
        photo = source if isinstance(source, Path | Image.Image) else None
        found = find_camera(options, size_of(pixels), photo, self.config)
        if found.camera is None and self.network.depth is not None:
            warnings.warn(f"{found.describe(size_of(pixels))} For `depth`, give fov= or camera=.", stacklevel=2)
        return self.predict(pixels, found, size, head, output, mask, skip)

    def predict(
        self,
        pixels: NDArray[np.uint8],
        found: FoundCamera,
        size: Size | None,
        head: str,
        output: Size | None = None,
        mask: str | bool = True,
        skip: Skipped = (),
    ) -> Prediction:
        """What a call does once it has looked for the camera."""
        if found.camera or self.config.model.depth is None:
            prediction = self._predict(pixels, found.camera, size, head, output, skip)
            prediction = replace(prediction, camera_source=found.source)
        else:  # The decoder needs some camera to show the scene's shape. The median then takes its scale out again.
            size = size or self.input_size(size_of(pixels))
            nominal = Camera.from_focal(self.config.model.depth.focal, size)
            shaped = self._predict(pixels, nominal, size, head, output, skip)
            assert shaped.depth is not None
            prediction = replace(shaped, depth=None, lens=None, relative_depth=shaped.depth / np.median(shaped.depth))
        return self._masked(prediction, size_of(pixels), found, head, mask)

    def _masked(
        self, prediction: Prediction, size: Size, found: FoundCamera, head: str, mask: str | bool
    ) -> Prediction:
        target = masking_target(self.config, size, found.camera, head) if mask is True else mask
        if target:
            prediction.hide(~visible_pixels(self.config, self.masks, target, size))
        return prediction

    def _predict(
        self,
        pixels: NDArray[np.uint8],
        camera: Camera | None,
        size: Size | None,
        head: str,
        output: Size | None,
        skip: Skipped,
    ) -> Prediction:
        self.check(size, head)
        size = size or self.input_size(size_of(pixels), camera)
        output = output or size_of(pixels)

        def pinhole(image: NDArray[np.uint8], camera: Camera | None) -> Maps:
            maps = self.maps(image, camera, size, head)
            return {name: values for name, values in maps.items() if name != "logits" or "labels" not in skip}

        if camera and camera.distorts:
            maps, seen = through_lens(pinhole, pixels, camera, size)
        else:
            maps, seen = pinhole(pixels, camera), None
        if not all(values.isfinite().all() for values in maps.values()):
            raise InputError("The network's output is not finite: its run has diverged.")

        labels = confidence = depth = None
        if "logits" in maps:
            indices, best = best_class(maps["logits"], output[::-1])
            labels = indices.cpu().numpy()
            labels[labels == len(self.classes)] = IGNORE  # what no class covers
            if "confidence" not in skip:
                confidence = probability(maps["logits"], best).cpu().numpy()
        if "depth" in maps:  # inverse depth is what is linear across a plane
            depth = resize(1 / maps["depth"], output[::-1])[0, 0].reciprocal().cpu().numpy()
        prediction = Prediction(labels, confidence, depth, camera and camera.resized(output), input_size=size)
        if seen is not None:
            prediction.hide(~seen)
        return prediction

    def check(self, size: Size | None, head: str) -> None:
        if self.network.head_names and head not in self.network.head_names:
            raise InputError(f"This run has no head {head!r}; it has {', '.join(self.network.head_names)}.")
        if size and size[0] * size[1] > MAX_PIXELS:
            raise InputError(f"The network takes at most {MAX_PIXELS // 10**6} megapixels, not {size_text(size)}.")
        if size and min(size) < MIN_SIDE:
            raise InputError(f"The network needs at least {MIN_SIDE} pixels a side, not {size_text(size)}.")

    @torch.no_grad()
    def maps(self, image: NDArray[np.uint8], camera: Camera | None, size: Size, head: str) -> Maps:
        """The network's own outputs for a pinhole image stretched to `size`."""
        pixels = torch.tensor(resize_image(image, size), device=self.device).permute(2, 0, 1)[None] / 255
        matrix = None if camera is None else pixels.new_tensor(camera.resized(size).matrix())[None]
        mount = None if camera is None else pixels.new_tensor(camera.mount())[None]
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            return self.network(pixels, matrix, head, mount)


def _rgb(image: NDArray[np.uint8] | Image.Image | Path) -> NDArray[np.uint8]:
    if isinstance(image, Path):
        return read_photo(image)
    if isinstance(image, Image.Image):
        if image.mode[0] in "IF":
            raise InputError(f"Expected 8 bits a channel, but the image's mode is {image.mode}. Give its path instead.")
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or 0 in image.shape:
        raise InputError(f"Expected an RGB array (H, W, 3) of uint8, not {tuple(image.shape)} of {image.dtype}.")
    return image
