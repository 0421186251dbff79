"""Every preset takes a step of every stage on small trees in the official formats, and is then scored."""

import json

import numpy as np
import pytest
import timm
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from perception import Predictor
from perception.cli import eval_depth, eval_seg, train
from perception.config.load import load_config, preset_names
from perception.data.entries import DatasetEntry
from tests import trees

# The footage presets need a user's targets, which test_footage.py and test_student.py give them.
# The base's are in test_base.py.
CASES = [(preset, {}) for preset in preset_names() if not preset.startswith(("footage", "base"))] + [
    ("monodevs-resnet18", {"sources.vkitti.stills.name": "vkitti1"}),
    ("coast-7", {"use_targets": ["idd", "mapillary"]}),
    ("coast-7", {"use_as_source": "cityscapes"}),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = trees.write_all(tmp_path_factory.mktemp("data"))
    for ours, theirs in (("train", "eigen_zhou/train"), ("test", "eigen/test")):
        (root / f"kitti_raw/mini_{ours}_files.txt").write_bytes((root / f"splits/{theirs}_files.txt").read_bytes())
    return root


def shrunk(config):
    """Overrides for a smaller encoder of the same family, smaller images, and one step a stage."""
    family = next(word for word in ("hrnet", "resnet", "vit") if word in config.model.encoder.name)
    name = {"hrnet": "hrnet_w18_small", "resnet": "test_resnet", "vit": "test_vit"}[family]
    small = {"model.encoder.name": name, "model.encoder.weights": "random", "model.pyramid.width": 16, "workers": 0}
    small |= {"sfm.pose_encoder": "test_resnet", "sfm.pose_weights": "random", "adversary.width": 4}
    if config.model.encoder.style_sites:
        small["model.encoder.style_sites"] = ["layer1.0", "layer2.0"]
    for group in ("sources", "targets"):
        for domain, settings in getattr(config, group).items():
            small[f"{group}.{domain}"] = {"size": [128, 64], "crop": [64, 64], "scale": [1, 1.2], "batch": 2}
            for use, dataset in vars(settings).items():
                if getattr(dataset, "world", None):
                    small[f"{group}.{domain}.{use}.world.frames"] = 1
    return small | {f"stages.{stage}.steps": 1 for stage in config.stages}


def abs_rel_by_hand(run, target):
    """Of the run's own predictions, with none of the evaluation code."""
    model, errors = Predictor.load(run), []
    reader = DatasetEntry(model.config, target, "val_depth").open()
    window = np.s_[26:63, 4:123] if "kitti" in target else np.s_[:, :]  # the Garg crop of 128x64
    for index in range(len(reader)):
        depth = model(reader.image(index), reader.camera(index), size=(128, 64)).depth[window].clip(max=80)
        truth = reader.depth(index)[window]
        known = (truth > 0) & (truth < 80)
        errors.append(abs(depth[known] / truth[known] - 1).mean())
    return np.mean(errors)


@pytest.mark.parametrize(("preset", "choices"), CASES, ids=[" ".join([preset, *choices]) for preset, choices in CASES])
def test_preset(preset, choices, data, tiny, tmp_path):
    config, run = load_config(preset, choices), tmp_path / "run"
    for name in (config.model.encoder.name, config.sfm.pose_encoder):
        assert timm.get_pretrained_cfg(name).hf_hub_id
    settings = shrunk(load_config(preset)) | choices | {"data_root": data, "cache_dir": data / "cache"}
    if config.is_student:
        settings["teacher"] = tmp_path / "teacher"
        train.main(["--config", str(tiny), "--out", str(settings["teacher"]), "--stop_after", "0"])
    train.main(["--config", preset, "--out", str(run), *(f"--{key}={value}" for key, value in settings.items())])

    logged = {tag.split("/")[0] for tag in EventAccumulator(str(run / "tensorboard")).Reload().Tags()["scalars"]}
    weighed = {f"loss_{loss}" for stage in config.stages.values() for loss, w in stage.weights.items() if w}
    # These frames cannot be reconstructed; test_adaptation.py has some that can.
    assert weighed - ({"loss_points", "loss_sfm"} if config.weighs("points") else set()) <= logged
    scoring = ["--checkpoint", str(run), "--json", str(tmp_path / "scores.json")]
    if config.model.head != "none":
        eval_seg.main([*scoring, "--targets"])
        assert list(json.loads((tmp_path / "scores.json").read_text())["targets"]) == list(config.targets)
    if config.model.depth:
        eval_depth.main(scoring)
        report = json.loads((tmp_path / "scores.json").read_text())
        name = next(name for name, target in config.targets.items() if target.val_depth)
        scored = report.get("sets", {name: report})[name]
        assert scored["unscaled"]["abs_rel"] == pytest.approx(abs_rel_by_hand(run, name), rel=1e-4)
