"""A launch for GPUs on a machine that can use none."""

import pytest
import torch

from perception.ranks import why_no_cuda
from tests.launching import ROOT, free_port, launch


def test_a_multi_gpu_launch_without_cuda_is_refused(tiny, tmp_path):
    launcher = launch(
        *("--config_file", ROOT / "experiments/launch/one_node.yaml", "--num_processes", 2),
        *("--main_process_ip", "127.0.0.1", "--main_process_port", free_port()),
        *("experiments/train_joint.py", "--config", tiny, "--out", tmp_path / "run"),
        ACCELERATE_USE_CPU="0",
        CUDA_VISIBLE_DEVICES="",
    )
    output = launcher.communicate(timeout=300)[0]
    assert launcher.returncode != 0 and not (tmp_path / "run").exists()
    assert "error: This launch is for GPUs, but torch can use none" in output and "ACCELERATE_USE_CPU=1" in output


@pytest.mark.parametrize(
    ("is_built", "error", "cause"),
    [
        (False, "", "CPU-only build"),
        (True, "The NVIDIA driver on your system is too old (found version 12040).", "driver is too old"),
        (True, "Found no NVIDIA driver on your system.", "no NVIDIA GPU or no driver"),
        (True, "No CUDA GPUs are available", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_the_likely_cause_is_named(monkeypatch, is_built, error, cause):
    def fail():
        raise RuntimeError(error)

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
    monkeypatch.setattr(torch.cuda, "init", fail)
    assert cause in why_no_cuda()
