"""The work that is timed. Weights are random and frames are generated, so nothing is downloaded."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image

from perception.config.load import load_config
from perception.config.model import EncoderConfig, ModelConfig
from perception.config.run import Config, Domain
from perception.config.terms import SfmConfig
from perception.data.batches import StreamBatches, load_steps
from perception.data.streams import Stream, open_streams
from perception.geometry.warping import pose_matrix
from perception.losses.photometric import sfm_loss
from perception.models.network import Network
from perception.precision import default_precision
from perception.ranks import launched
from perception.training.build import build_accelerator, build_objective
from perception.training.hooks.guard import Guard
from perception.training.trainer import Trainer
from perception_datasets import Camera, DatasetSpec, Reader, Size, World, class_set, resize_image, resize_map
from perception_datasets.catalogue import open_dataset
from perception_datasets.storage.pack import PackReader, PackRecipe, write_pack

Work = Callable[[], object]
BATCH = 4
SFM_SIZE, COAST_SIZE = (640, 192), (320, 160)
FULL_SIZE = (2048, 1024)
FRAMES = 8
RESNET18 = EncoderConfig("resnet18", "random")
_FRAMES = DatasetSpec("world", world=World(frames=BATCH))


def encoder_pass(name: str, size: Size, **options: Any) -> Work:
    """Forward and backward through a bare encoder: eager, float32, in train mode and the default memory format."""
    device = launched().device
    encoder = timm.create_model(name, features_only=True, **options).to(device)
    images = torch.rand(BATCH, 3, size[1], size[0], device=device)

    def work() -> None:
        encoder.zero_grad()
        encoder(images)[-1].mean().backward()

    return work


def sfm_step() -> Work:
    return _training_step(_sfm_config())


def default_sfm_step() -> Work:
    """The same encoders, with the default pyramid, depth decoder and poses."""
    model = ModelConfig(RESNET18, head="none")
    return _training_step(replace(_sfm_config(), model=model, sfm=SfmConfig(pose_weights="random")))


def coast_step(targets: int, partners: str, encoder: EncoderConfig | None = None) -> Work:
    """The self-training stage of the preset coast-7: with its own network, or with the default heads on `encoder`."""
    changes = {"model.encoder.weights": "random", "stages.warm_up": None, "coast.partners": partners}
    config = load_config("coast-7", changes)
    model = ModelConfig(encoder, depth=None) if encoder else config.model
    domain = Domain(COAST_SIZE, stills=_FRAMES, batch=BATCH)
    domains = {f"target{k}": domain for k in range(targets)}
    return _training_step(replace(config, sources={"source": domain}, targets=domains, model=model))


def warping_and_loss() -> Work:
    """The SfM loss and its gradients, given four scales of depth and the poses."""
    (stream,) = open_streams(config := _sfm_config())
    batch = next(load_steps({stream: frozenset({"camera", "neighbours"})}, config, range(1), launched()))[0][stream]
    frame, *neighbours = (x.contiguous() for x in batch["clean"].unbind(1))
    truth = 8 + torch.rand_like(frame[:, :1])
    depths = [torch.nn.functional.avg_pool2d(truth, 2**scale).requires_grad_() for scale in range(4)]
    motion = torch.zeros(2 * BATCH, 6, device=frame.device)
    motion[:BATCH, 5], motion[BATCH:, 5] = 0.8, -0.8

    def work() -> object:
        poses = list(pose_matrix(motion.requires_grad_()).chunk(2))
        return torch.autograd.grad(sfm_loss(depths, frame, neighbours, poses, batch["camera"], 1e-3), [*depths, motion])

    return work


def inference(joint: bool) -> Work:
    """One image through one default network on ResNet-18 for labels and depth, or through one for each."""
    both, device = ModelConfig(RESNET18), launched().device
    configs = [both] if joint else [replace(both, depth=None), replace(both, head="none")]
    networks = [Network(config, class_set("7"), []).to(device).eval() for config in configs]
    image = torch.rand(1, 3, *SFM_SIZE[::-1], device=device)
    camera = image.new_tensor(Camera.from_fov(80, SFM_SIZE).matrix())[None]
    return torch.inference_mode()(lambda: [network(image, camera) for network in networks])


def indexing(files: int) -> Work:
    """All images lie in one folder, which is the hardest case for a listing."""
    folder = TemporaryDirectory()
    (images := Path(folder.name, "images")).mkdir()
    for number in range(files):
        (images / f"{number:06}.png").touch()
    return lambda: _open(folder)


def loading(packed: bool) -> Work:
    """`FRAMES` images with their labels, from PNGs or from their pack."""
    folder = TemporaryDirectory()
    root = Path(folder.name)
    _write_frames(root)
    reader = _open(folder)
    if packed:
        write_pack(root / "pack.h5", reader, PackRecipe(FULL_SIZE, frozenset({"labels"}), {}), root)
        reader = PackReader(root / "pack.h5")
    # The work refers to `folder`, which would otherwise be deleted now.
    return lambda: (folder, [reader.sample(index, {"labels"}, FULL_SIZE) for index in range(FRAMES)])


def _sfm_config() -> Config:
    config = load_config("monodepth2", {"model.encoder.weights": "random", "sfm.pose_weights": "random"})
    return replace(config, targets={"video": Domain(SFM_SIZE, video=_FRAMES, batch=BATCH)}, workers=0)


def first_step(config: Config, streams: list[Stream]) -> tuple[Trainer, list[StreamBatches]]:
    """A trainer at the start of the last stage, with no logging or saving, and one step's batches."""
    ranks, stage = launched(), [name for name, steps in config.stage_steps.items() if steps][-1]
    config = replace(config, precision=config.precision or default_precision(ranks.device), workers=0)
    objective = build_objective(config, streams, ranks)
    trainer = Trainer(config, objective, build_accelerator(config, ranks), ranks, [Guard(config.guards, {})])
    trainer.begin_stage(stage)
    trainer.step = trainer.stage_steps.start
    return trainer, next(load_steps(objective.needs(trainer.stage), config, range(1), ranks))


def _training_step(config: Config) -> Work:
    trainer, micro_batches = first_step(config, open_streams(config))
    return lambda: trainer.train_step(iter([micro_batches]))


def _open(folder: TemporaryDirectory[str]) -> Reader:
    root = Path(folder.name)
    spec = DatasetSpec("gta5", root=folder.name)
    return open_dataset(spec, data_root=root, cache_dir=root, classes=class_set("19"), size=FULL_SIZE)


def _write_frames(root: Path) -> None:
    """Smooth colours under a little sensor noise, and labels in large patches."""
    rng = np.random.default_rng(0)
    for name in ("images", "labels"):
        (root / name).mkdir()
    for number in range(FRAMES):
        colours = resize_image(rng.integers(32, 224, (32, 64, 3), np.uint8), FULL_SIZE)
        Image.fromarray(colours + rng.integers(0, 3, colours.shape, np.uint8)).save(root / f"images/{number}.png")
        labels = resize_map(rng.integers(0, 34, (16, 32), np.uint8), FULL_SIZE)
        Image.fromarray(labels).save(root / f"labels/{number}.png")
