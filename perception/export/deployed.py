"""What a graph computes, as a PyTorch module: the network, between a user's pixels and maps of the same size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from perception.export.lens import Lens
from perception.geometry.warping import resize
from perception.inference.depth_confidence import depth_confidence
from perception.inference.predictor import Predictor
from perception_datasets import IGNORE, Camera, InputError, Size

MOUNT = ("mount_height", "tilt")
"""The optional inputs."""
FROM_HEAD = ("labels", "confidence", "logits")
USUAL_OUTPUTS = ("labels", "confidence", "depth")
Tensors = dict[str, Tensor]


class Deployed(nn.Module):
    """The network sees its input at `size`. With a `lens`, the graph takes that camera's own, distorted pixels.

    By default the `outputs` are the usual ones that the run has a decoder for.
    """

    def __init__(
        self, predictor: Predictor, size: Size, head: str, outputs: Sequence[str] = (), lens: Camera | None = None
    ) -> None:
        super().__init__()
        predictor.check(size, head)
        self.network, self.head, self.classes = predictor.network, head, predictor.classes
        self.outputs = list(dict.fromkeys(outputs)) or [name for name in USUAL_OUTPUTS if self._can_give(name)]
        if lacking := [name for name in self.outputs if not self._can_give(name)]:
            raise InputError(f"This run has no decoder for {', '.join(lacking)}.")
        self.lens = Lens(lens, size) if lens else None
        self.input_size, self.size = size, self.lens.size if self.lens else size
        """Of the network's input, and of the graph's image."""
        self.gives_depth = any(name not in FROM_HEAD for name in self.outputs)
        self.inputs = ["image"]
        self.inputs += ["camera"] if self.gives_depth and not lens else []
        self.inputs += MOUNT if self.gives_depth and self.network.takes_mount else []
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.finish(self.maps(dict(zip(self.inputs, inputs, strict=True))))
        return tuple(outputs[name] for name in self.outputs)

    def maps(self, inputs: Tensors) -> Tensors:
        """RGB uint8 (B, H, W, 3), intrinsics (B, 3, 3) and a mount, (B,) each -> the decoders' maps (B, C, h, w)."""
        image = inputs["image"].float().permute(0, 3, 1, 2) / 255
        mount = torch.stack([inputs[name] for name in MOUNT], dim=1) if MOUNT[0] in inputs else None
        if self.lens:
            return self.lens(self._pinhole, image, mount)
        return self._pinhole(image, inputs.get("camera"), mount)

    def finish(self, maps: Tensors) -> Tensors:
        """Every output that `maps` can give. Tracing drops those that are not asked for."""
        size = self.size[::-1]
        outputs: Tensors = {}
        if "logits" in maps:
            logits = resize(maps["logits"], size)
            labels = logits.argmax(1)
            if logits.shape[1] > len(self.classes):  # the last group is what no class covers
                labels = labels.where(labels < len(self.classes), IGNORE)
            # In onnxruntime a softmax across channels takes ten times as long.
            confidence = (logits - logits.amax(1, keepdim=True)).exp().sum(1).reciprocal()
            outputs |= {"labels": labels, "confidence": confidence}
        if "depth" in maps:  # inverse depth is what is linear across a plane
            outputs["depth"] = resize(maps["depth"].reciprocal(), size).squeeze(1).reciprocal()
        if "depth_confidence" in maps:
            outputs["depth_confidence"] = resize(maps["depth_confidence"], size).squeeze(1)
        if self.lens and self.lens.seen is not None:
            outputs = {name: x.where(self.lens.seen, IGNORE if name == "labels" else 0) for name, x in outputs.items()}
        if "logits" in maps:  # TensorRT makes bytes only of floats
            outputs |= {"labels": outputs["labels"].float().byte(), "logits": maps["logits"]}
        return outputs

    def _pinhole(self, image: Tensor, camera: Tensor | None, mount: Tensor | None) -> Tensors:
        maps = self.network(image, camera if self.gives_depth else None, self.head, mount)
        if "depth_confidence" in self.outputs:
            assert camera is not None
            maps["depth_confidence"] = depth_confidence(self.network, image, camera, mount, maps["depth"])
        return maps

    def _can_give(self, output: str) -> bool:
        return bool(self.network.head_names) if output in FROM_HEAD else self.network.depth is not None
