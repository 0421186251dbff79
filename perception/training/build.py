"""From a config to an accelerator, and to the network and terms on this launch's devices."""

import os
from dataclasses import replace

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, DistributedType
from timm.layers import convert_sync_batchnorm

from perception.config.run import Config
from perception.data.streams import Stream
from perception.models.pose import PoseNetwork
from perception.precision import Precision, default_precision
from perception.ranks import Ranks, under_launcher
from perception.reconstruction.guide import base_guide
from perception.training.batch_sizes import syncs_batch_norm
from perception.training.new_classes import fit_new_classes
from perception.training.objective import Objective
from perception.training.starting import build_network
from perception.training.teaching import load_teacher
from perception.training.terms import Sfm, weighted_terms
from perception_datasets import InputError
from perception_datasets.cores import idle_cores, usable_cores


def launch_precision(ranks: Ranks) -> Precision:
    """`accelerate launch` says `no` unless it is told otherwise, so that leaves the choice to the hardware."""
    asked = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    if asked not in ("no", "bf16"):
        raise InputError(f"Mixed precision {asked} is not supported, since it needs loss scaling. Use bf16 or no.")
    return "bf16" if asked == "bf16" else ranks.on_main(lambda: default_precision(ranks.device))


def build_accelerator(config: Config, ranks: Ranks) -> Accelerator:
    if config.threads:
        torch.set_num_threads(config.threads)
    elif ranks.count == 1 and ranks.device.type == "cpu":
        torch.set_num_threads(_default_threads())
    torch.backends.cudnn.benchmark = True  # each stream keeps its shapes from step to step
    accelerator = Accelerator(
        cpu=ranks.device.type == "cpu",
        mixed_precision="bf16" if config.precision == "bf16" else "no",
        # No stream reaches every head, and no stage every term.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if accelerator.distributed_type not in (DistributedType.NO, DistributedType.MULTI_CPU, DistributedType.MULTI_GPU):
        raise InputError(f"Training runs under plain DDP, not {accelerator.distributed_type.value}.")
    if accelerator.gradient_accumulation_steps != 1:
        raise InputError("Give training --accumulate N instead of the launcher's gradient accumulation.")
    return accelerator


def _default_threads() -> int:
    """Every operator waits for its slowest thread, so one that shares a core with another job holds up all."""
    threads = torch.get_num_threads()
    if under_launcher() and threads == 1:  # the launcher's default is meant for GPUs
        threads = min(usable_cores(), 16)
    return min(threads, idle_cores()) if threads > 1 else 1


def check_weights(config: Config) -> None:
    """That a new run can get those that it starts from, before its data is prepared."""
    build_network(config)
    if config.teacher:
        load_teacher(config)
    if config.weighs("points"):
        base_guide(config, "cpu")
    elif Sfm in weighted_terms(config):
        PoseNetwork(config.sfm.pose_encoder, config.sfm.pose_weights, config.sfm.pose_shrink)


def keeps_depth(config: Config, streams: list[Stream]) -> bool:
    """Whether only the heads train, since no video was reconstructed. The world alone would unsettle depth."""
    has_heads_to_spare = config.model.encoder.trained_blocks == 0 and config.model.head != "none"
    is_left_without = config.weighs("points") and not any(stream.is_video for stream in streams)
    return bool(config.init_from) and has_heads_to_spare and is_left_without


def build_objective(config: Config, streams: list[Stream], ranks: Ranks, resuming: bool = False) -> Objective:
    """When `resuming`, the caller loads every weight, so none is downloaded."""
    torch.manual_seed(config.seed)
    network = build_network(config, resuming)
    if resuming:
        config = replace(config, sfm=replace(config.sfm, pose_weights="random"))
    else:
        fit_new_classes(config, network.to(ranks.device), streams)
    if keeps_depth(config, streams):
        network.requires_grad_(False).heads.requires_grad_(True)
    objective = Objective(config, network, streams)
    if syncs_batch_norm(config, ranks):
        objective = convert_sync_batchnorm(objective)  # torch's converter drops timm's fused activations
    return objective.to(ranks.device)
