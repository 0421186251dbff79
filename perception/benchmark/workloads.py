"""The work that is timed. Weights are random and frames come from the virtual world, so nothing is downloaded."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import timm
import torch

from perception.config.load import load_config
from perception.config.model import DepthConfig, EncoderConfig, ModelConfig
from perception.config.run import Config, Domain
from perception.config.terms import SfmConfig
from perception.data.batches import Batch, batches
from perception.data.sampling import Split
from perception.data.streams import Stream, open_streams
from perception.geometry.warping import pose_matrix
from perception.losses.photometric import sfm_loss
from perception.models.network import Network
from perception.ranks import Ranks
from perception.training.build import build_accelerator, build_objective
from perception.training.trainer import Trainer
from perception_datasets.camera import Camera, Size
from perception_datasets.spec import Dataset, World

Work = Callable[[], object]
BATCH = 4
SFM_SIZE, COAST_SIZE = (640, 192), (320, 160)
_FRAMES = Dataset("world", world=World(frames=BATCH))


def yardstick(name: str, size: Size, device: torch.device, **options: Any) -> Work:
    """Forward and backward through a bare encoder: eager, float32, in train mode and the default memory format."""
    encoder = timm.create_model(name, features_only=True, **options).to(device)
    images = torch.rand(BATCH, 3, size[1], size[0], device=device)

    def work() -> None:
        encoder.zero_grad()
        encoder(images)[-1].mean().backward()

    return work


def sfm_config() -> Config:
    config = load_config("monodepth2", {"model.encoder.weights": "random", "sfm.pose_weights": "random"})
    return replace(config, targets={"video": Domain(SFM_SIZE, video=_FRAMES, batch=BATCH)})


def default_sfm_config() -> Config:
    """The same encoders, with the default pyramid, depth decoder and poses."""
    model = ModelConfig(EncoderConfig("resnet18", "random"), head="none")
    return replace(sfm_config(), model=model, sfm=SfmConfig(pose_weights="random"))


def coast_config(targets: int, model: ModelConfig | None = None, partners: str = "all") -> Config:
    """The self-training stage of the preset coast-7, by default with its own network."""
    changes = {"model.encoder.weights": "random", "stages.warm_up": None, "coast.partners": partners}
    config = load_config("coast-7", changes)
    domain = Domain(COAST_SIZE, stills=_FRAMES, batch=BATCH)
    domains = {f"target{k}": domain for k in range(targets)}
    return replace(config, sources={"source": domain}, targets=domains, model=model or config.model)


def optimiser_step(config: Config, ranks: Ranks) -> Work:
    """All of a training step but loading its batches."""
    trainer, parts = _trainer(config, ranks)
    steps = count()

    def work() -> None:
        step = next(steps)
        trainer.apply(step, trainer.backward(step, step, parts))

    return work


def warping_and_loss(ranks: Ranks) -> Work:
    """The SfM loss and its gradients, given four scales of depth and the poses."""
    (batch,) = _trainer(sfm_config(), ranks)[1][0].values()
    frame, *neighbours = (x.contiguous() for x in batch["clean"].unbind(1))
    truth = 8 + torch.rand_like(frame[:, :1])
    depths = [torch.nn.functional.avg_pool2d(truth, 2**scale).requires_grad_() for scale in range(4)]
    motion = torch.zeros(2 * BATCH, 6, device=ranks.device)
    motion[:BATCH, 5], motion[BATCH:, 5] = 0.8, -0.8

    def work() -> object:
        poses = list(pose_matrix(motion.requires_grad_()).chunk(2))
        return torch.autograd.grad(sfm_loss(depths, frame, neighbours, poses, batch["camera"], 1e-3), [*depths, motion])

    return work


def inference(device: torch.device, *tasks: tuple[bool, bool]) -> Work:
    """One image through a default network on ResNet-18 for each of `tasks`: (labels, depth)."""
    encoder = EncoderConfig("resnet18", "random")
    configs = [
        ModelConfig(encoder, head="light" if labels else "none", depth=DepthConfig() if depth else None)
        for labels, depth in tasks
    ]
    networks = [Network(config, 7, []).to(device).eval() for config in configs]
    image = torch.rand(1, 3, *SFM_SIZE[::-1], device=device)
    camera = image.new_tensor(Camera.from_fov(80, SFM_SIZE).matrix())[None]
    return torch.inference_mode()(lambda: [network(image, camera) for network in networks])


def _trainer(config: Config, ranks: Ranks) -> tuple[Trainer, list[dict[Stream, Batch]]]:
    (stage,) = config.stages.values()
    objective = build_objective(config, open_streams(config), ranks)
    trainer = Trainer(build_accelerator(config, ranks), objective, ranks, config.seed)
    trainer.enter(stage)
    needs = objective.needs(stage).items()
    return trainer, [{s: next(batches(s, need, 0, range(1), Split(), 0, ranks.device)) for s, need in needs}]
