"""A trained run as a function from an image to labels and metres."""

import math
import os
import warnings
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from perception import runs
from perception.config.input_size import input_size
from perception.config.run import AGNOSTIC, MIN_SIDE, Config
from perception.geometry.warping import resize
from perception.inference.distortion import Maps, through_lens
from perception.models.network import Network
from perception.models.weights import load_network
from perception_datasets import IGNORE, InputError, class_set, resize_image, resize_map
from perception_datasets.camera import NEAR_SHAPE, Camera, Size, same_shape, size_of, size_text
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.io.photos import read_photo


class Unknown(Enum):
    CAMERA = "assume one, with a warning"


AnyImage = NDArray[np.uint8] | Image.Image | os.PathLike[str] | str
AnyCamera = Camera | os.PathLike[str] | str | Unknown | None


@dataclass(frozen=True)
class Prediction:
    """Maps of the image's own size, (H, W). Those that the network has no decoder for are None.

    The far rim of a fisheye, which no pinhole view reaches, has label 255, confidence 0 and depth 0.
    """

    labels: NDArray[np.uint8] | None
    confidence: NDArray[np.float32] | None
    """The probability of the predicted class."""
    depth: NDArray[np.float32] | None
    """Metres along the optical axis."""
    lens: Camera | None = None
    """The camera of these maps, given or assumed."""


class Predictor:
    def __init__(self, network: Network, config: Config, device: torch.device | str = "cpu", step: int = 0) -> None:
        self.network = network.to(device).eval()
        self.config = config
        self.device = device
        self.step = step
        self.classes = class_set(config.classes)

    @classmethod
    def load(
        cls,
        run: Path | str,
        device: torch.device | str = "cpu",
        *,
        encoder: Path | str | None = None,
        file: str = runs.MODEL,
    ) -> "Predictor":
        """A run folder, which needs no connection; or `base`, whose `encoder` comes from the hub or from a folder."""
        run = runs.find_run(run)
        network, step = load_network(run, file, encoder)
        return cls(network, runs.run_config(run), device, step)

    def input_size(self, size: Size, camera: Camera | None = None) -> Size:
        """At which the network sees an image of `size`."""
        return input_size(self.config, size, camera)

    def assumed_camera(self, image_size: Size, size: Size | None = None) -> tuple[Camera | None, str]:
        """For an image whose camera is unknown, and a sentence that says so. Without depth, none is needed."""
        if self.config.model.depth is None:
            return None, ""
        if own := self._own_cameras(image_size):
            name, camera = next(iter(own.items()))
            origin = f"from the camera of the target {name}"
        else:
            focal = self.config.model.depth.focal * image_size[1] / (size or self.input_size(image_size))[1]
            camera, origin = Camera.from_focal(focal, image_size), "the run's canonical one"
        return camera, (
            f"No camera given for {size_text(image_size)} images: assumed a focal length of {camera.fy:.1f} px "
            f"(fov {camera.fov:.1f} degrees), {origin}. Metres are only as right as that."
        )

    def __call__(
        self,
        image: AnyImage,
        camera: AnyCamera = Unknown.CAMERA,
        size: Size | None = None,
        head: str = AGNOSTIC,
        output: Size | None = None,
        *,
        fov: float | None = None,
    ) -> Prediction:
        """`image` is a file, a PIL image or RGB (H, W, 3). The network sees it at `size`; by default `input_size`.

        Give `fov`, horizontal and in degrees, or `camera`, which may be a calibration file. With neither, a
        camera is assumed with a warning; `camera=None` skips depth. The maps come at the size `output`.
        """
        self.check(size, head)
        pixels = _rgb(image)
        camera = self._camera(camera, fov, size_of(pixels), size)
        size = size or self.input_size(size_of(pixels), camera)
        output = output or size_of(pixels)
        pinhole = partial(self.maps, size=size, head=head)
        if camera and camera.distorts:
            maps, seen = through_lens(pinhole, pixels, camera, size)
        else:
            maps, seen = pinhole(pixels, camera), None
        if not all(values.isfinite().all() for values in maps.values()):
            raise InputError("The network's output is not finite: its run has diverged.")

        labels = confidence = depth = None
        if "logits" in maps:
            labels, confidence = (values.cpu().numpy() for values in _best_class(maps["logits"], output[::-1]))
        if "depth" in maps:  # inverse depth is what is linear across a plane
            depth = resize(1 / maps["depth"], output[::-1])[0, 0].reciprocal().cpu().numpy()
        if seen is not None:
            unseen = ~resize_map(seen, output)
            for values, blank in ((labels, IGNORE), (confidence, 0), (depth, 0)):
                if values is not None:
                    values[unseen] = blank
        return Prediction(labels, confidence, depth, camera and camera.resized(output))

    def check(self, size: Size | None, head: str) -> None:
        if self.network.head_names and head not in self.network.head_names:
            raise InputError(f"This run has no head {head!r}; it has {', '.join(self.network.head_names)}.")
        if size and min(size) < MIN_SIDE:
            raise InputError(f"The network needs at least {MIN_SIDE} pixels a side, not {size_text(size)}.")

    @torch.no_grad()
    def maps(self, image: NDArray[np.uint8], camera: Camera | None, size: Size, head: str) -> Maps:
        """The network's own outputs for a pinhole image stretched to `size`."""
        pixels = torch.tensor(resize_image(image, size), device=self.device).permute(2, 0, 1)[None] / 255
        matrix = None if camera is None else pixels.new_tensor(camera.resized(size).matrix())[None]
        mount = None if camera is None else pixels.new_tensor(camera.mount())[None]
        return self.network(pixels, matrix, head, mount)

    def _own_cameras(self, size: Size) -> dict[str, Camera]:
        """By target, the cameras that the config gives and that could have taken an image of `size`."""
        cameras = {}
        for name, target in self.config.targets.items():
            spec = target.camera
            if spec and (same_shape(size, spec.size) if spec.size else same_shape(size, target.size, NEAR_SHAPE)):
                cameras[name] = spec.resolve(size)
        return cameras

    def _camera(self, camera: AnyCamera, fov: float | None, image_size: Size, size: Size | None) -> Camera | None:
        if fov is not None:
            if camera not in (None, Unknown.CAMERA):
                raise InputError("Give either fov or camera, not both.")
            return Camera.from_fov(fov, image_size)
        if camera is Unknown.CAMERA:
            camera, notice = self.assumed_camera(image_size, size)
            if camera:
                warnings.warn(notice, stacklevel=3)
        if camera is None:
            return None
        if isinstance(camera, Camera):
            return camera.at_resolution(image_size) if camera.distorts else camera.resized(image_size)
        return read_calibration(Path(camera).expanduser()).at_resolution(image_size)


def _rgb(image: AnyImage) -> NDArray[np.uint8]:
    if isinstance(image, str | os.PathLike):
        return read_photo(Path(image).expanduser())
    if isinstance(image, Image.Image):
        if image.mode[0] in "IF":
            raise InputError(f"Expected 8 bits a channel, but the image's mode is {image.mode}. Give its path instead.")
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or 0 in image.shape:
        raise InputError(f"Expected an RGB array (H, W, 3) of uint8, not {tuple(image.shape)} of {image.dtype}.")
    return image


def _best_class(logits: Tensor, size: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """(1, K, h, w) -> the likeliest class and its probability at `size` (H, W).

    One class is enlarged at a time: all 19 of a 48-megapixel photo would take 3.6 GB.
    """
    best, log_total = logits.new_full(size, -math.inf), logits.new_full(size, -math.inf)
    labels = torch.zeros_like(best, dtype=torch.uint8)
    for label, coarse in enumerate(logits.split(1, dim=1)):
        plane = resize(coarse.contiguous(), size)[0, 0]
        labels.masked_fill_(plane > best, label)
        torch.maximum(best, plane, out=best)
        torch.logaddexp(log_total, plane, out=log_total)
    return labels, best.sub_(log_total).exp_()
