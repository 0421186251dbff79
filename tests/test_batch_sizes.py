"""Batches, BatchNorm and threads, fitted to the processes of a launch."""

from types import SimpleNamespace

import pytest
import torch
import yaml

from perception.cli import train
from perception.config.load import load_config, preset_names, stated_settings
from perception.training import batch_sizes, build
from perception.training.batch_sizes import fit_batches, syncs_batch_norm
from perception.training.hooks.statistics import PooledStatistics
from perception_datasets import InputError


def launch(count, device="cuda"):
    return SimpleNamespace(count=count, device=torch.device(device))


def fitted(name, ranks, saved=None, **overrides):
    config = load_config(name, overrides)
    return config, fit_batches(config, stated_settings(name, overrides), saved, ranks)


@pytest.fixture
def by_name(monkeypatch):
    """Building each preset's network only to find its BatchNorm would take a minute."""
    monkeypatch.setattr(batch_sizes, "_has_batch_norm", lambda config: "vit" not in config.model.encoder.name)


@pytest.mark.parametrize("preset", [name for name in preset_names() if not name.startswith("footage")])
def test_every_preset_fits_any_launch_and_batch_norm_never_sees_one_image(preset, by_name):
    for ranks in (launch(count, device) for count in (1, 2, 4, 8) for device in ("cpu", "cuda")):
        config, _ = fitted(preset, ranks)
        for name, domain in config.domains.items():
            assert domain.batch >= ranks.count
            if preset.startswith("street-mini-resnet18") and name in config.targets:  # they meet only frozen stages
                continue
            if all(stage.batch_norm == "frozen" for stage in config.stages.values()):
                continue
            at_once = domain.batch if syncs_batch_norm(config, ranks) else domain.batch // ranks.count
            assert at_once >= 2 or "vit" in config.model.encoder.name


def test_a_papers_preset_synchronises_before_it_raises_a_batch_and_says_when_it_departs(by_name):
    config, remarks = fitted("coast-7", launch(4))
    assert config.sources["gta5"].batch == 4 and remarks == ["BatchNorm is synchronised over the GPUs."]
    config, remarks = fitted("coast-7", launch(8))
    assert remarks[0] == "The batch of gta5 is raised from 4 to 8, for 8 processes. This departs from CoaST."
    assert fitted("coast-7", launch(1))[1] == []
    assert fitted("coast-7", launch(2, "cpu"))[1] == [
        "BatchNorm sees only a part of each batch. This departs from CoaST."
    ]


def test_a_stated_batch_is_kept_or_refused_even_if_it_is_the_presets(tmp_path):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump({"base": "street-mini", "targets": {"kitti": {"batch": 1}}}))
    (tmp_path / "b.yaml").write_text("base: a.yaml")
    with pytest.raises(InputError, match=r"batch of kitti is 1 .* too small for 2 processes. Raise it to 2"):
        fitted(tmp_path / "b.yaml", launch(2))
    config, remarks = fitted(tmp_path / "b.yaml", launch(2), **{"targets.kitti.batch": 3})
    assert [domain.batch for domain in config.domains.values()] == [3, 2, 2, 2] and len(remarks) == 3


def test_a_resumed_run_keeps_its_batches():
    saved, _ = fitted("street-mini", launch(4))
    assert fitted("street-mini", launch(2), saved) == (saved, [])
    with pytest.raises(InputError, match=r"too small for 8 processes. Resume with fewer"):
        fitted("street-mini", launch(8), saved)


def test_batch_norm_is_frozen_where_a_stated_batch_would_give_it_one_image():
    thin = {"targets.fog.batch": 1, "model.encoder.name": "test_resnet"}
    config, (remark,) = fitted("demo", launch(1), **thin)
    assert {stage.batch_norm for stage in config.stages.values()} == {"frozen"} and "one image of fog" in remark
    assert fitted("demo", launch(1), config, **thin) == (config, [remark])


def test_what_cannot_fit_is_refused_before_anything_is_rendered(tiny, tmp_path):
    flags = ["--config", str(tiny), "--cache_dir", str(tmp_path / "cache"), "--accumulate", "3"]
    with pytest.raises(SystemExit, match="dusk is 2 over all processes, too small for 1 process and 3 accumulation"):
        train.main([*flags, "--out", str(tmp_path / "run")])
    assert not list(tmp_path.iterdir())


def test_running_statistics_become_the_mean_of_all_ranks():
    norm, hook = torch.nn.BatchNorm2d(2), PooledStatistics()
    ranks = SimpleNamespace(count=2, sum=lambda own: own + torch.tensor([2.0, 4, 5, 7]))
    trainer = SimpleNamespace(objective=SimpleNamespace(network=norm), ranks=ranks)
    hook.before_stage(trainer)
    hook.before_update(trainer, None)
    assert norm.running_mean.tolist() == [1, 2] and norm.running_var.tolist() == [3, 4]


@pytest.mark.parametrize(("percents", "threads"), [([2, 1, 0, 3], 4), ([100, 2, 48, 50], 2), ([100] * 4, 1)])
def test_training_leaves_the_cores_of_other_jobs_alone(monkeypatch, percents, threads):
    monkeypatch.setattr("psutil.cpu_percent", lambda **_: percents)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1, 2, 3})
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    assert build._default_threads() == threads
