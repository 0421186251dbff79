"""The base: its network, its cache of features, its small file, and the weights that ship."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from timm import create_model

from perception import Predictor, runs
from perception.config.load import differences, load_config
from perception.models.encoder import Encoder
from perception.models.network import Network
from perception.models.weights import load_network, save_base
from perception.precision import default_precision
from perception.training import features
from perception_datasets import Camera, InputError, World, class_set
from perception_datasets.spec import RandomCamera
from perception_datasets.world import open_world
from tests.launching import same_tensors
from tests.test_training import logged, train

TINY = Path(__file__).with_name("tiny-base.yaml")


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Trains the tiny base, and gives its run and how many frames the encoder saw."""
    monkeypatch.setattr(features, "BLOCK", 2)
    forward = Encoder.forward

    def run(name, *flags):
        seen = []

        def counted(self, image, *args):
            seen.extend(image if image.shape[-2:] == (64, 112) else [])  # an encoder also probes itself
            return forward(self, image, *args)

        monkeypatch.setattr(Encoder, "forward", counted)
        return train(TINY, tmp_path / name, "--cache_dir", tmp_path / "cache", *flags), len(seen)

    return run


def test_cached_features_teach_what_computed_ones_do(trained, tmp_path, capsys):
    computed, passes = trained("computed", "--feature_cache_gb", 0)
    assert passes == 8
    assert "do not fit in feature_cache_gb" in capsys.readouterr().err
    assert not list(tmp_path.glob("cache/features-*"))
    cached, passes = trained("cached")
    assert passes == 5
    for loss in ("loss_source_labels/wide", "loss_source_depth/wide"):
        ours, theirs = ([entry[loss] for entry in logged(run)] for run in (cached, computed))
        assert ours == pytest.approx(theirs, rel=1e-3)


def test_an_interrupted_run_encodes_only_what_is_missing_and_ends_the_same(trained, tmp_path):
    whole, _ = trained("whole")
    assert trained("broken", "--stop_after", 2)[1] == 0
    max(tmp_path.glob("cache/features-*/*.h5"), key=lambda path: path.stat().st_size).unlink()
    broken, passes = trained("broken", "--resume")
    assert passes == 2
    assert same_tensors(whole, broken)


@pytest.mark.parametrize(
    ("flags", "passes"), [(("--seed", 1), 5), (("--sources.wide.flip", "true"), 8), (("--sources.wide.jitter", 0.2), 8)]
)
def test_another_encoder_or_an_augmented_image_never_gets_the_cached_features(trained, flags, passes):
    trained("first")
    assert trained("second", *flags)[1] == passes


def test_the_small_file_works_with_its_own_encoder_alone(trained, tmp_path):
    for name in ("ours", "other"):
        (tmp_path / name).mkdir()
        save_file(create_model("test_vit").state_dict(), tmp_path / name / "model.safetensors")
    run, _ = trained("run", "--model.encoder.weights", tmp_path / "ours")
    (small := tmp_path / "small").mkdir()
    save_base(run, small)
    assert not any("backbone" in key for key in runs.load_tensors(small / runs.MODEL)[0])
    assert str(tmp_path) not in (small / runs.CONFIG).read_text()
    whole, completed = load_network(run)[0], load_network(small, encoder=tmp_path / "ours")[0]
    torch.testing.assert_close(completed.state_dict(), whole.state_dict(), rtol=1e-3, atol=1e-6)
    with pytest.raises(InputError, match="this encoder has others"):
        load_network(small, encoder=tmp_path / "other")


def test_an_unfinished_run_is_no_base(trained, tmp_path):
    with pytest.raises(InputError, match="unfinished"):
        save_base(trained("run", "--stop_after", 1)[0], tmp_path)


def test_a_coarse_class_is_as_likely_as_all_that_it_covers():
    model = load_config(TINY).model
    fine = Network(model, class_set("19"), []).eval()
    coarse = Network(replace(model, head_classes="19"), class_set("7"), []).eval()
    coarse.load_state_dict(fine.state_dict())
    image = torch.rand(1, 3, 64, 96)
    of_19, of_7 = (network(image, None)["logits"].softmax(1)[0] for network in (fine, coarse))
    torch.testing.assert_close(of_7[class_set("7").names.index("human")], of_19[11] + of_19[12])
    torch.testing.assert_close(of_7[class_set("7").names.index("vehicle")], of_19[13:].sum(0))


def test_depth_stays_float32_under_bfloat16():
    network = Network.for_run(load_config(TINY), pretrained=False).eval()
    camera = torch.tensor(Camera.from_fov(60, (96, 64)).matrix())[None]
    with torch.autocast("cpu", torch.bfloat16):
        depth = network(torch.rand(1, 3, 64, 96), camera)["depth"]
    assert depth.dtype == torch.float32
    assert (depth != depth.bfloat16()).any()


@pytest.mark.parametrize(
    ("native", "asked", "expected"), [(True, "", "bf16"), (False, "", "fp32"), (True, "fp32", "fp32")]
)
def test_bfloat16_is_the_default_where_it_is_native(monkeypatch, native, asked, expected):
    monkeypatch.setenv("PERCEPTION_PRECISION", asked)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": native})
    assert default_precision("cpu") == expected


def test_the_shipped_base_is_small_and_is_what_its_preset_makes_from_the_virtual_world_alone():
    shipped = runs.run_config(runs.BASE)
    assert (runs.BASE / runs.MODEL).stat().st_size <= 10e6
    assert set(differences(shipped, load_config("base"))) <= {"precision"}
    assert {source.stills.name for source in shipped.sources.values()} == {"world"}
    assert not shipped.targets and shipped.init_from is None


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    """Streets that the base has not seen, through cameras of their own."""
    world = World(frames=3, seed=7, looks=["clear"], random_camera=RandomCamera((300, 700)))
    reader = open_world(world, (512, 288), False, class_set("19"), tmp_path_factory.mktemp("streets"))
    return [reader.original(index, reader.offers) for index in range(len(reader))]


def test_the_shipped_base_knows_unseen_streets(streets):
    base = Predictor.load("base")
    for street in streets:
        prediction, near = base(street.image, street.camera), (street.depth > 0) & (street.depth < 80)
        assert (prediction.labels == street.labels).mean() > 0.8
        assert np.abs(prediction.depth[near] / street.depth[near] - 1).mean() < 0.2


def test_a_higher_camera_puts_the_road_farther_away(streets):
    base, street = Predictor.load("base"), streets[0]
    low, high = (base(street.image, replace(street.camera, mount_height=height)).depth for height in (1, 2))
    assert np.median((high / low)[street.labels == 0]) > 1.3


def test_a_run_that_starts_from_the_base_holds_its_whole_network(tmp_path, streets, monkeypatch):
    few = [f"--{domain}.world.frames=1" for domain in ("sources.clear.stills", "targets.night.video")]
    run = train("base-demo", tmp_path / "run", "--cache_dir", tmp_path / "cache", "--stop_after", 0, *few)
    image, camera = streets[0].image, streets[0].camera
    expected = Predictor.load("base")(image, camera, size=(256, 144))
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setattr("timm.models._builder.load_pretrained", None)
    np.testing.assert_allclose(Predictor.load(run)(image, camera, size=(256, 144)).depth, expected.depth, rtol=1e-5)
