"""Real processes, through `accelerate launch`, on CPUs and loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from perception import runs

ROOT = Path(__file__).parents[1]
ENVIRONMENT = {"ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
ENVIRONMENT["PYTHONPATH"] = f"{ROOT}:{ROOT / 'datasets'}"
NOISY = ["--extra_terms", "[tests.faulty:Noise]", "--stages.self_training.weights.noise", "1"]
FOURS = [f"--{domain}.batch=4" for domain in ("sources.world", "targets.dusk", "targets.fog")]
"""Batches of the tiny config with which BatchNorm still trains on two processes."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start(*command, **environment):
    """In a process group of its own, as a shell would start it."""
    return subprocess.Popen(
        [sys.executable, *map(str, command)],
        env=os.environ | ENVIRONMENT | environment,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def launch(*arguments, **environment):
    return start("-m", "accelerate.commands.launch", *arguments, **environment)


def same_tensors(first, second, file=runs.CHECKPOINT):
    a, b = (runs.load_tensors(run / file)[0] for run in (first, second))
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)
