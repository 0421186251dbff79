"""The checks of `perception-check-gpu`, on a GPU if there is one, and the command itself on the CPU."""

import re

import pytest
import torch

from perception.benchmark import checks
from perception.cli.check_gpu import main


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("check", checks.CHECKS)
def test_the_gpu_passes(check, monkeypatch):
    monkeypatch.delenv("ACCELERATE_USE_CPU")
    monkeypatch.delenv("PERCEPTION_PRECISION")
    assert check(torch.device("cuda"))


def test_geometry_that_lost_precision_fails_the_check(monkeypatch):
    assert "warp" in checks.geometry(checks.CPU)
    exact = checks.pose_matrix
    monkeypatch.setattr(checks, "pose_matrix", lambda x: exact(x.bfloat16().float() if x.itemsize == 4 else x))
    with pytest.raises(checks.CheckFailed, match="warp"):
        checks.geometry(checks.CPU)


def test_each_config_is_timed_and_one_that_fails_hides_no_other(tiny, tmp_path, capsys):
    (tmp_path / "broken.yaml").write_text(f"{{base: {tiny}, model: {{encoder: {{name: resnet81}}}}}}")
    with pytest.raises(SystemExit, match=r"broken\.yaml failed"):
        main(["--configs", str(tmp_path / "broken.yaml"), str(tiny), "--small", "--steps", "1", "--no_tests"])
    printed = capsys.readouterr().out
    assert re.search(r"FAILED .*broken.*no model called", printed) and "1 of 2 passed" in printed
    assert re.search(r"ok .*tiny.* [\d.]+ images/s .* step of +6 images +[\d.]+ GB", printed)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_the_cpu_is_not_checked_unasked(monkeypatch):
    monkeypatch.delenv("ACCELERATE_USE_CPU")
    with pytest.raises(SystemExit, match=r"torch can use no GPU.*ACCELERATE_USE_CPU=1"):
        main([])
