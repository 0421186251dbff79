"""From streams to augmented batches."""

import gc
import signal
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import Any, Literal, TypedDict

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from perception.config.run import Config
from perception.data.augment import jitter, strong_view, zoom_and_crop
from perception.data.sampling import BatchShard, Draw, batch_draws
from perception.data.streams import Arrays, Stream
from perception.errors import TrainingError
from perception.ranks import Ranks
from perception_datasets import Field, InputError, Sample, Size, resize_map
from perception_datasets.cores import cores_per_rank

Need = Field | Literal["strong"]
"""What a term may ask to have in a stream's batches."""
REMEMBER_PIXELS = 32 << 20
"""A stream of fewer pixels than this is decoded only once per loader process."""


class Batch(TypedDict, total=False):
    """Images are float RGB in [0, 1]. All but `image` and `visible` are there only if a term needs them."""

    image: Tensor
    """The weak view, colour-jittered, (B, 3, H, W)."""
    camera: Tensor
    """(B, 3, 3)."""
    mount: Tensor
    """With `camera`: its height in metres and its tilt in degrees, NaN where unknown, (B, 2)."""
    features: Tensor
    """A frozen encoder's maps of `image`, if they are cached, (B, maps, h, w, C)."""
    labels: Tensor
    """(B, H, W), int64."""
    depth: Tensor
    """(B, 1, H, W), as in `Sample`."""
    neighbours: Tensor
    """The previous and the next frame, jittered like `image`, (B, 2, 3, H, W)."""
    clean: Tensor
    """The frame itself, then its neighbours, unjittered, (B, 3, 3, H, W)."""
    visible: Tensor
    """As in `Sample`, (B, H, W), bool. Only a stream with a mask has it, and it holds for the neighbours too."""
    points: Tensor
    """Triangulated depth of a reconstructed video, (B, 1, H / 2, W / 2); 0 where there is none."""
    poses: Tensor
    """With `points`: from the frame to each neighbour, in metres, (B, 2, 4, 4)."""
    strong: Tensor
    """With `strong_warp` and `strong_valid`, what `augment.strong_view` returns."""
    strong_warp: Tensor
    strong_valid: Tensor


StreamBatches = dict[Stream, Batch]


class Examples(Dataset):
    """Errors are returned, not raised, so that they reach the training process as they are."""

    def __init__(self, stream: Stream, needs: frozenset[Need]) -> None:
        self.stream, self.needs = stream, needs
        self.fields = [field for field in stream.offers if field in needs or field == "visible"]
        width, height = stream.settings.size
        self.remember = len(stream.reader) * width * height * (3 if stream.is_video else 1) < REMEMBER_PIXELS
        self.decoded: dict[int, Sample] = {}

    def __getitem__(self, draw: Draw) -> Batch | InputError:
        index, seed = draw
        try:
            sample = self.decoded.get(index) or self.stream.reader.sample(index, self.fields, self.stream.settings.size)
        except InputError as error:
            return error
        if self.remember:
            self.decoded[index] = sample
        example = self._augmented(sample, index, np.random.default_rng(seed))
        if self.stream.features:
            example["features"] = torch.from_numpy(self.stream.features[index].read("features"))
        return example

    def _augmented(self, sample: Sample, index: int, rng: np.random.Generator) -> Batch:
        if not self.stream.is_video:  # the pose network is not told the camera, so video keeps its own
            sample = zoom_and_crop(sample, self.stream.settings, rng)
        if is_flipped := rng.random() < 0.5 and self.stream.settings.flip:
            sample = sample.flipped()
        clean = torch.from_numpy(np.stack([sample.image, *sample.neighbours])).permute(0, 3, 1, 2) / 255
        jittered = jitter(clean, self.stream.settings.jitter, rng)
        example = Batch(image=jittered[0])
        if sample.camera is not None:
            example["camera"] = torch.from_numpy(sample.camera.matrix())
            example["mount"] = torch.from_numpy(sample.camera.mount())
        if sample.labels is not None:
            example["labels"] = torch.from_numpy(sample.labels.astype(np.int64))
        if sample.depth is not None:
            example["depth"] = torch.from_numpy(sample.depth.copy())[None]
        if sample.visible is not None:
            example["visible"] = torch.from_numpy(sample.visible.copy())
        if sample.neighbours:
            example["neighbours"], example["clean"] = jittered[1:], clean
        if self.stream.geometry:
            example["points"], example["poses"] = _geometry(self.stream.geometry[index], sample.size, is_flipped)
        if "strong" in self.needs:
            strong = strong_view(jittered[0], rng, example.get("visible"))
            example["strong"], example["strong_warp"], example["strong_valid"] = strong
        return example


def _geometry(frame: Arrays, size: Size, is_flipped: bool) -> tuple[Tensor, Tensor]:
    halved = resize_map(frame.read("points").astype(np.float32), (size[0] // 2, size[1] // 2))
    points, poses = torch.tensor(halved)[None], torch.from_numpy(frame.read("poses"))
    mirror = torch.tensor([-1.0, 1, 1, 1])
    return (points.flip(-1), mirror[:, None] * poses * mirror) if is_flipped else (points, poses)


def loader_workers(config: Config, streams: int, ranks: Ranks) -> int:
    """For each stream. A CPU's cores are busy with the network, which takes far longer than decoding."""
    if config.workers is not None:
        return config.workers
    return min(max(cores_per_rank() // streams, 1), 8) if ranks.device.type == "cuda" else 0


def load_steps(
    needs: Mapping[Stream, frozenset[Need]], config: Config, steps: range, ranks: Ranks
) -> Generator[list[StreamBatches], None, None]:
    """For each of `steps`, this rank's micro-batches. Close the generator to end its workers."""
    config = replace(config, workers=loader_workers(config, len(needs), ranks))
    if config.workers:
        gc.collect()  # a worker that collected a video decoder would wait for threads that it has not inherited
    loaders = {stream: iter(_loader(stream, need, config, steps, ranks)) for stream, need in needs.items()}
    try:
        for _ in steps:
            yield [
                {stream: _on_device(next(loaders[stream]), ranks.device) for stream in needs}
                for _ in range(config.accumulate)
            ]
    except RuntimeError as error:
        if not str(error).startswith("DataLoader "):
            raise
        raise TrainingError(f"{error}. Check the memory and the data's disk, then use --resume.") from None
    finally:
        loaders.clear()  # a traceback would keep them, and their workers, alive


def _loader(stream: Stream, needs: frozenset[Need], config: Config, steps: range, ranks: Ranks) -> DataLoader:
    shard = BatchShard(config.accumulate, ranks.index, ranks.count)
    return DataLoader(
        Examples(stream, needs),
        batch_sampler=batch_draws(config.seed, stream.name, len(stream.reader), stream.batch, steps, shard),
        num_workers=config.workers or 0,
        timeout=config.guards.stall_seconds if config.workers else 0,
        collate_fn=_collate,
        worker_init_fn=_start_worker,
        pin_memory=ranks.device.type == "cuda",
        generator=torch.Generator(),  # or else starting a loader would consume the global random state
    )


def _on_device(batch: Any, device: torch.device) -> Batch:
    if isinstance(batch, InputError):
        raise batch
    for key, value in batch.items():
        batch[key] = value.to(device, non_blocking=True).contiguous()  # workers change the layout
    return batch


def _collate(examples: list[Batch | InputError]) -> Batch | InputError:
    return next((error for error in examples if isinstance(error, InputError)), None) or default_collate(examples)


def _start_worker(_worker: int) -> None:
    cv2.setNumThreads(0)  # or else each worker would start a thread for every core
    # Ctrl-C and Slurm signal every process, and a dying worker would bring training down before it has saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
