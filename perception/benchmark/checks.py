"""Tests of a device. Each says what it found, or raises."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from torch import Tensor

from perception import runs
from perception.config.model import EncoderConfig, ModelConfig
from perception.geometry.alignment import align
from perception.geometry.warping import Reprojection, pose_matrix, true_float32
from perception.losses.photometric import sfm_loss
from perception.models.network import Network
from perception.precision import default_precision
from perception_datasets import Camera, class_set

CPU = torch.device("cpu")
HEIGHT, WIDTH = 192, 640
LAUNCH_SECONDS = 240


class CheckFailed(Exception):
    pass


def geometry(device: torch.device) -> str:
    """Warping, alignment and the SfM loss, against the CPU's in float64."""
    torch.manual_seed(0)
    other = F.interpolate(torch.rand(2, 3, 12, 40), (HEIGHT, WIDTH), mode="bicubic").clamp(0, 1)
    depth = F.interpolate(5 + 20 * torch.rand(2, 1, 3, 10), (HEIGHT, WIDTH), mode="bilinear")
    motion, columns = torch.tensor([0.004, -0.01, 0.002, 0.05, 0, 0.3]), torch.arange(WIDTH).expand_as(depth)

    def results(on: torch.device, dtype: torch.dtype) -> list[Tensor]:
        inputs = other, depth, motion.expand(2, 6), columns, _camera(2)
        image, metres, moved, places, camera = (x.to(on, dtype) for x in inputs)
        with torch.autocast(on.type, torch.bfloat16, default_precision(on) == "bf16"), true_float32(on):
            pose = pose_matrix(moved)
            view = Reprojection(pose, camera, HEIGHT, WIDTH)
            frame = view.warp(image, metres)[0]
            found = align(frame, image, metres, camera, pose_matrix(0 * moved))
            wrong = (1.2 * metres).requires_grad_()
            (gradient,) = torch.autograd.grad(sfm_loss([wrong], frame, [image], [pose], camera, 1e-3), wrong)
            return [x.to(CPU, torch.float64) for x in (view.warp(places, metres)[0], found - pose, gradient)]

    (places, missed, gradient), exact = results(device, torch.float32), results(CPU, torch.float64)
    return _within(
        {
            "warp, in pixels": ((places - exact[0]).abs().max(), 0.01),
            "aligned pose, in metres": (missed.abs().max(), 0.03),
            "SfM gradient": (_relative(gradient, exact[2]), 0.1),
        }
    )


def network(device: torch.device) -> str:
    """A convolutional network and a transformer in the default precision, against the CPU's in float32."""
    torch.manual_seed(0)
    image, errors = F.interpolate(torch.rand(1, 3, 12, 40), (HEIGHT, WIDTH), mode="bilinear"), {}
    for name in ("resnet18", "vit_tiny_patch16_224"):
        model = Network(ModelConfig(EncoderConfig(name, "random")), class_set("19"), []).eval()
        with torch.no_grad():
            exact = model(image, _camera(1))
            with torch.autocast(device.type, torch.bfloat16, default_precision(device) == "bf16"):
                outputs = model.to(device)(image.to(device), _camera(1).to(device))
        errors[name] = torch.stack([_relative(outputs[key].cpu(), exact[key]) for key in exact]).max(), 0.1
    return _within(errors)


def training(device: torch.device) -> str:
    """Every loss on all GPUs at once, through `accelerate launch`, with a stop and a resumption."""
    processes = torch.cuda.device_count() if device.type == "cuda" else 1
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes", str(processes)]
    launch += ["--multi_gpu", "--main_process_port", "0"] if processes > 1 else []
    with TemporaryDirectory() as name:
        run, config = Path(name, "run"), Path(name, "config.yaml")
        config.write_text(json.dumps(_small_run(processes) | {"cache_dir": name}))
        train = ["-m", "perception.cli.train", "--config", str(config), "--out", str(run), "--resume", "--no_report"]
        for last in (3, 5):
            command = [*launch, *train, "--stop_after", str(last)]
            done = subprocess.run(command, capture_output=True, text=True, timeout=LAUNCH_SECONDS)
            if done.returncode or runs.load_tensors(run / runs.CHECKPOINT)[1]["step"] != last:
                raise CheckFailed(f"the launch to step {last} ended with:\n{done.stderr[-4000:]}")
        used = {(x["device"], x["processes"]) for x in json.loads((run / runs.LAUNCHES).read_bytes())}
    if used != {(device.type, processes)}:
        raise CheckFailed(f"it ran on {used}, and not on {processes} x {device.type}.")
    return f"two stages and a resumption on {processes} x {device.type}"


CHECKS = (geometry, network, training)


def _small_run(processes: int) -> dict:
    def domain(role: str, seed: int) -> dict:
        return {role: {"name": "world", "world": {"frames": 3, "seed": seed}}, "size": [96, 64], "batch": 2 * processes}

    def stage(steps: int, *losses: str) -> dict:
        weights = dict.fromkeys(("source_labels", "source_depth", "sfm", *losses), 0.1)
        return {"steps": steps, "weights": weights, "batch_norm": "sync" if processes > 1 else "batch"}

    return {
        "sources": {"world": domain("stills", 0)},
        "targets": {"video": domain("video", 1), "stills": domain("stills", 2)},
        "model": {"encoder": {"name": "test_resnet", "weights": "random"}, "pyramid": {"width": 16}},
        "sfm": {"pose_encoder": "test_resnet", "pose_weights": "random"},
        "stages": {
            "warm_up": stage(2, "confusion", "adversary"),
            "self_training": stage(3, "pseudo_labels", "restyled_labels", "consistency", "distillation"),
        },
        "guards": {"max_skipped": 1},
        "workers": 1,
    }


def _camera(batch: int) -> Tensor:
    return torch.from_numpy(Camera.from_fov(80, (WIDTH, HEIGHT)).matrix()).expand(batch, 3, 3)


def _relative(found: Tensor, exact: Tensor) -> Tensor:
    return (found - exact).norm() / exact.norm()


def _within(errors: dict[str, tuple[Tensor, float]]) -> str:
    """`errors` holds each one and its limit."""
    text = "; ".join(f"{name}: {error:.1e} (limit {limit:g})" for name, (error, limit) in errors.items())
    if not all(error <= limit for error, limit in errors.values()):
        raise CheckFailed(text)
    return text
