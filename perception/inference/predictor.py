"""A trained run as a function from an image to labels and metres."""

import copy
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from perception import runs
from perception.config.class_file import load_classes
from perception.config.input_size import input_size
from perception.config.run import AGNOSTIC, MAX_PIXELS, MIN_SIDE, Config
from perception.inference.cameras import CameraOptions, FoundCamera
from perception.inference.depth_confidence import depth_confidence
from perception.inference.distortion import through_lens
from perception.inference.given import AnyCamera, AnyImage, Opener, Unknown, given_images, is_one_image
from perception.inference.masks import masking_target, stored_masks, visible_pixels
from perception.inference.pipeline import Failure, Item, default_batch, run_plans
from perception.inference.plans import Maps, Plan, View
from perception.inference.prediction import Draft, Prediction, Skipped
from perception.inference.regrouping import class_groups
from perception.models.network import Network
from perception.models.weights import load_network
from perception.precision import default_precision
from perception_datasets import ClassSet, InputError, class_set
from perception_datasets.camera import Camera, Size, size_of, size_text

T = TypeVar("T")
UNUSED_MOUNT = "This run's network does not take the camera's height or tilt, so they are unused."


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

    @overload
    def __call__(self, image: AnyImage, *arguments: Any, **options: Any) -> Prediction: ...
    @overload
    def __call__(self, image: Sequence[AnyImage], *arguments: Any, **options: Any) -> list[Prediction]: ...
    @overload
    def __call__(self, image: Iterable[AnyImage], *arguments: Any, **options: Any) -> Iterator[Prediction]: ...

    def __call__(
        self,
        image: AnyImage | Iterable[AnyImage],
        camera: AnyCamera | Iterable[AnyCamera] = Unknown.CAMERA,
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
        depth_confidence: bool = False,
        batch: int | None = None,
        return_errors: bool = False,
    ) -> Prediction | Failure | Iterable[Prediction | Failure]:
        """`image` is a file, a PIL image or RGB (H, W, 3). The network sees it at `size`; by default `input_size`.

        Metres need `fov`, horizontal and in degrees; or `diagonal_fov`; or `camera`, which may be a calibration
        file; or else the photo's EXIF or the run's own camera. `camera=None` skips depth. `mount_height` is in metres
        above the road, and `tilt` in degrees downwards. The maps come at the size `output`. `mask` is a target's
        name, or whether to apply the mask of the target whose camera took the image. `skip` saves the time of
        `confidence`, or of `labels` and with them their confidence. `depth_confidence` computes that at once, which is
        cheaper than when it is first read.

        A list of images gives a list, and any other iterable a lazy iterator. `camera` may then hold one for each.
        The network takes `batch` at a time. With `return_errors`, a bad image's error stands in for its prediction.
        """
        head = head or self.trained_head()
        self.check(size, head, batch)
        if (mount_height, tilt) != (None, None) and not self.network.takes_mount:
            warnings.warn(UNUSED_MOUNT, stacklevel=2)
        options = CameraOptions(fov, None, mount_height, tilt, diagonal_fov)
        warned: set[str] = set()

        def plan(opener: Opener) -> Plan[tuple[Prediction, str]]:
            """The prediction, and a warning if its metres are missing."""
            pixels, found = opener()
            image_size = size_of(pixels)
            lacks_metres = found.lack and self.network.depth is not None
            warning = f"{found.describe(image_size)} For `depth`, give fov= or camera=." if lacks_metres else ""
            drafting = self.plan(pixels, found, size, head, mask)
            planned = self._enlarging(drafting, output or image_size, skip, depth_confidence and bool(found.camera))
            return planned.then(lambda prediction: (prediction, warning))

        def planner(opener: Opener) -> Callable[[], Plan[tuple[Prediction, str]]]:
            return lambda: plan(opener)

        def deliver(item: Item[tuple[Prediction, str]]) -> Prediction | Failure:
            if return_errors and isinstance(item.value, Failure):
                return item.value
            prediction, warning = item.result()
            if warning and warning not in warned:
                warned.add(warning)
                warnings.warn(warning, stacklevel=3)
            return prediction

        if is_one_image(image):
            (alone,) = given_images([image], camera, options, self.config)
            return deliver(alone.mapped(lambda opener: plan(opener).run(self.forward)))
        openers = given_images(image, camera, options, self.config)
        planners = (item.mapped(planner) for item in openers)
        results = map(deliver, self.run(planners, batch))
        return list(results) if isinstance(image, Sequence) else results

    def plan(
        self, pixels: NDArray[np.uint8], found: FoundCamera, size: Size | None, head: str, mask: str | bool = True
    ) -> Plan[Draft]:
        """For an image whose camera has been looked for. If none was even wanted, no depth is computed."""
        image_size, camera = size_of(pixels), found.camera
        size = size or self.input_size(image_size, camera)
        if found.lack and self.config.model.depth:  # the decoder needs some camera to show the scene's shape
            camera = Camera.from_focal(self.config.model.depth.focal, size)
        target = masking_target(self.config, image_size, found.camera, head) if mask is True else mask
        visible = [visible_pixels(self.config, self.masks, target, image_size)] if target else []

        def draft(maps: Maps, *seen: NDArray[np.bool_]) -> Draft:
            return Draft(maps, found, len(self.classes), size, [*seen, *visible])

        if camera and camera.distorts:
            return through_lens(pixels, camera, size, head).then(lambda bent: draft(*bent))
        return Plan([View.stretched(pixels, camera, size, head)], lambda outputs: draft(outputs[0]))

    def _enlarging(self, plan: Plan[Draft], output: Size, skip: Skipped, rates_depth: bool) -> Plan[Prediction]:
        rating = plan.rating_depth()

        def rate_later() -> NDArray[np.float32] | None:
            return rating.run(self.forward).enlarged(output, {"labels"}).depth_confidence

        return (rating if rates_depth else plan).then(lambda draft: draft.enlarged(output, skip, rate_later))

    def run(
        self, planners: Iterable[Item[Callable[[], Plan[T]]]], batch: int | None = None
    ) -> Generator[Item[T], None, None]:
        return run_plans(planners, self.forward, batch or default_batch(self.device))

    def check(self, size: Size | None, head: str, batch: int | None = None) -> None:
        if batch is not None and batch < 1:
            raise InputError(f"A batch holds at least 1 image, not {batch}.")
        if self.network.head_names and head not in self.network.head_names:
            raise InputError(f"This run has no head {head!r}; it has {', '.join(self.network.head_names)}.")
        if size and size[0] * size[1] > MAX_PIXELS:
            raise InputError(f"The network takes at most {MAX_PIXELS // 10**6} megapixels, not {size_text(size)}.")
        if size and min(size) < MIN_SIDE:
            raise InputError(f"The network needs at least {MIN_SIDE} pixels a side, not {size_text(size)}.")

    def maps(self, image: NDArray[np.uint8], camera: Camera | None, size: Size, head: str) -> Maps:
        """The network's own outputs for a pinhole image stretched to `size`, on its device."""
        return self._outputs([View.stretched(image, camera, size, head)])

    def forward(self, views: Sequence[View]) -> list[Maps]:
        """The network's own outputs for each of a batch of views, on the CPU."""
        outputs = {name: values.cpu() for name, values in self._outputs(views).items()}
        return [{name: values[k : k + 1] for name, values in outputs.items()} for k in range(len(views))]

    @torch.no_grad()
    def _outputs(self, views: Sequence[View]) -> dict[str, Tensor]:
        def stack(arrays: list[NDArray]) -> Tensor:
            return torch.from_numpy(np.stack(arrays)).to(self.device)

        pixels = stack([view.pixels for view in views]).permute(0, 3, 1, 2) / 255
        cameras = [view.camera for view in views if view.camera]
        matrix = stack([camera.matrix() for camera in cameras]) if cameras else None
        mount = stack([camera.mount() for camera in cameras]) if cameras else None
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            outputs = self.network(pixels, matrix, views[0].head, mount)
            if views[0].rates_depth and matrix is not None and "depth" in outputs:
                outputs["depth_confidence"] = depth_confidence(self.network, pixels, matrix, mount, outputs["depth"])
        return outputs
