"""Shared models: what they leave behind, that they predict as their runs do, and what loading one may not do."""

import base64
import getpass
import shutil
import socket
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from safetensors.torch import save_file
from timm import create_model

from perception import Predictor, runs
from perception.cli import predict, report, share, train
from perception.config.load import load_config, to_yaml
from perception.data.seen import load_seen
from perception.inference.masks import stored_masks
from perception.models.network import Network
from perception.training.starting import build_network
from perception.training.teaching import load_teacher
from perception_datasets import InputError

TESTS = Path(__file__).parent
COMMIT = "a" * 40
CLASSES = [{"name": "flat"}, {"name": "<b>cars|vans</b>", "covers": ["vehicle"]}, {"name": "cone"}]
IMAGE = np.random.default_rng(0).integers(256, size=(96, 160, 3), dtype=np.uint8)


def make_run(run, preset="tiny.yaml", step=5, **overrides):
    """A run folder as training leaves it, with weights that differ everywhere."""
    config = load_config(TESTS / preset, overrides)
    network = Network.for_run(config, pretrained=True)
    for weight in (weight for weight in network.parameters() if weight.requires_grad):
        weight.data += 0.02 * torch.randn_like(weight)
    runs.save_tensors(run / runs.MODEL, network.state_dict(), step=step, masks=stored_masks(config), note="secret")
    (run / runs.CONFIG).write_text(to_yaml(config))
    (run / runs.LAUNCHES).write_text('["secret"]')
    return run


def shared(run, *flags):
    share.main(["--checkpoint", str(run), "--out", str(folder := run.with_name("shared")), *flags])
    return folder


def assert_same(first, second):
    for name in ("labels", "confidence", "depth", "relative_depth"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    assert (first.lens, first.input_size) == (second.lens, second.input_size)


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A run in which every name and path says `secret`, and its shared folder."""
    home = tmp_path_factory.mktemp("secret")
    Image.fromarray(np.arange(96).repeat(160).reshape(96, 160) < 80).save(home / "secret.png")
    save_file(create_model("test_resnet").state_dict(), home / "secret.safetensors")
    footage = {
        "video": {"name": "footage", "root": str(home / "secret.mp4")},
        "val_labels": {"name": "secret:Reader", "split": "secret"},
        "size": [128, 80],
        "frame_size": [160, 96],
        "camera": {"fov": 70, "mount_height": 1.4},
        "mask": {"image": str(home / "secret.png"), "boxes": [[0, 0, 0.2, 0.1]]},
    }
    labelled = {"stills": {"name": "labelled", "root": str(home)}, "size": [64, 128]}
    settings = {
        "sources": {"world": None, "secret_labels": labelled},
        "targets": {"dusk": None, "secret_van": footage},
        "stages.secret": {"steps": 1, "weights": {"secret_loss": 1}},
        "model.encoder": {"weights": str(home / "secret.safetensors"), "options": {"cache_dir": str(home)}},
        "extra_terms": ["secret:Term"],
        "terms": {"secret_loss": {"secret": "secret"}},
        "classes": CLASSES,
        **dict.fromkeys(
            [
                "init_from",
                "teacher",
                "teaching.encoder_weights",
                "data_root",
                "cache_dir",
                "packs",
                "paper",
                "sfm.pose_weights",
            ],
            str(home),
        ),
    }
    run = make_run(home / "run", **settings)
    return run, shared(run)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Puts a folder into an empty local cache of the hub, which is offline."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def publish(folder, name, revision="main"):
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        (repository / "refs").mkdir(parents=True)
        (repository / "refs" / revision).write_text(COMMIT)
        return shutil.copytree(folder, repository / "snapshots" / COMMIT)

    return publish


@pytest.fixture
def public_encoder(hub, tmp_path):
    (folder := tmp_path / "encoder").mkdir()
    save_file(create_model("test_vit").state_dict(), folder / "model.safetensors")
    hub(folder, "timm/test_vit.r160_in1k")
    return folder


def test_no_path_or_name_leaves_the_machine(private):
    run, folder = private
    assert sorted(path.name for path in folder.iterdir()) == ["README.md", "model.safetensors", "model.yaml"]
    assert all(b"secret" in (run / name).read_bytes() for name in (runs.CONFIG, runs.MODEL))
    assert not any(b"secret" in path.read_bytes() for path in folder.iterdir())
    words = ((folder / "README.md").read_text() + (folder / "model.yaml").read_text()).split()
    assert not {getpass.getuser(), socket.gethostname()} & set(words)


def test_it_predicts_as_the_run_does_with_its_camera_mask_sizes_and_heads(private):
    run, copy = map(Predictor.load, private)
    assert copy.classes == run.classes
    assert_same(found := copy(IMAGE), run(IMAGE))
    assert found.camera_source == "run" and found.input_size == (128, 80)
    assert not found.depth[80:].any() and not found.depth[:9, :32].any() and found.depth[10:80].all()
    upright = IMAGE.transpose(1, 0, 2).copy()  # only the source has this shape
    assert_same(copy(upright, fov=50), run(upright, fov=50))
    assert_same(own := copy(IMAGE, head="target_2"), run(IMAGE, head="secret_van"))
    assert (own.confidence != found.confidence).any()


def test_a_run_whose_agnostic_head_is_untrained_still_labels_with_a_targets(tmp_path):
    run = make_run(tmp_path / "run", step=1, **{"stages.warm_up.rates.agnostic_head": 0})
    original, copy = Predictor.load(run), Predictor.load(shared(run))
    assert (original.trained_head(), copy.trained_head()) == ("dusk", "target_1")
    assert_same(copy(IMAGE, fov=60), original(IMAGE, fov=60))


def test_the_card_describes_the_model_and_keeps_class_names_as_text(private):
    _, metadata, text = (private[1] / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(metadata)["pipeline_tag"] == "image-segmentation"
    assert "| 1 | &#60;b&#62;cars&#124;vans&#60;&#47;b&#62; |" in text
    assert "| `target_2` | 160x96 | 128x80 | 70.0 degrees | 1.4 m | Yes |" in text
    assert "5 of its 6 steps" in text and "Unlabelled data: the author's own, the virtual world." in text


def test_a_public_encoder_is_left_out_and_comes_from_the_hub_or_a_folder(public_encoder, tmp_path):
    run = make_run(tmp_path / "run", "tiny-base.yaml", **{"model.encoder.weights": str(public_encoder)})
    folder, expected = shared(run), Predictor.load(run)(IMAGE, fov=60)
    assert not any("backbone.model.blocks" in key for key in runs.load_tensors(folder / runs.MODEL)[0])
    assert_same(Predictor.load(folder)(IMAGE, fov=60), expected)
    shutil.rmtree(tmp_path / "hub")
    assert_same(Predictor.load(folder, encoder=public_encoder)(IMAGE, fov=60), expected)
    with pytest.raises(InputError, match="--encoder FOLDER"):
        Predictor.load(folder)


@pytest.mark.parametrize("reason", ["differs", "as asked", "could not be fetched"])
def test_any_other_encoder_is_included(public_encoder, tmp_path, capsys, reason):
    run = make_run(tmp_path / "run", "tiny-base.yaml", **{"model.encoder.weights": "hub"})
    if reason == "differs":
        tensors, _ = runs.load_tensors(run / runs.MODEL)
        tensors["encoder.backbone.model.blocks.1.mlp.fc1.weight"][3, 3] += 1e-6
        runs.save_tensors(run / runs.MODEL, tensors, step=4)
    if reason == "could not be fetched":
        shutil.rmtree(tmp_path / "hub")
    folder = shared(run, *["--with_encoder"] * (reason == "as asked"))
    assert reason in capsys.readouterr().out
    shutil.rmtree(tmp_path / "hub", ignore_errors=True)
    assert_same(Predictor.load(folder)(IMAGE, fov=60), Predictor.load(run)(IMAGE, fov=60))


def test_a_command_takes_a_model_from_the_hub(private, hub, tmp_path, capsys):
    hub(private[1], "me/street")
    Image.fromarray(IMAGE).save(tmp_path / "x.png")
    predict.main([str(tmp_path / "x.png"), "--out", str(tmp_path / "out"), "--checkpoint", "hf:me/street"])
    assert "the shared model: hf:me/street" in capsys.readouterr().out
    assert np.array_equal(Image.open(tmp_path / "out/x_labels.png"), Predictor.load(private[0])(IMAGE).labels)


def test_training_starts_from_and_is_taught_by_a_model_on_the_hub(public_encoder, hub, tmp_path):
    settings = {"model.encoder.weights": "hub"}
    run = make_run(tmp_path / "run", "tiny-base.yaml", **settings)
    hub(shared(run), "me/street")
    config = load_config(TESTS / "tiny-base.yaml", settings | {"init_from": "hf:me/street"})
    expected = runs.load_tensors(run / runs.MODEL)[0]
    torch.testing.assert_close(build_network(config).state_dict(), expected, rtol=0, atol=0)
    config.teacher = "hf:me/street"
    assert_same(load_teacher(config)(IMAGE, fov=60), Predictor.load(run)(IMAGE, fov=60))


def test_it_says_that_it_has_no_recipe_log_or_record_of_its_frames(private):
    folder = private[1]
    with pytest.raises(SystemExit, match="Name yours with --config"):
        train.main(["--init_from", str(folder)])
    with pytest.raises(SystemExit, match="has no log"):
        report.main([str(folder)])
    assert load_seen(folder, runs.run_config(folder)).unknown


def test_a_revision_is_chosen_after_an_at_sign(private, hub):
    snapshot = hub(private[1], "me/street", "v1.0")
    assert runs.find_run("hf:me/street@v1.0") == runs.find_run(f"hf:me/street@{COMMIT}") == snapshot
    with pytest.raises(InputError, match="Cannot get hf:me/street from"):
        runs.find_run("hf:me/street")


@pytest.mark.parametrize(
    ("name", "fault"),
    [("me/street", "not a run folder"), ("hf:street", "OWNER/NAME"), ("hf:me/street@../x", "OWNER/NAME")],
)
def test_a_mistyped_name_never_goes_to_the_hub(name, fault, monkeypatch):
    asked = []
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *args, **_: asked.append(args))
    with pytest.raises(InputError, match=fault):
        Predictor.load(name)
    assert not asked


def test_a_run_folder_on_the_hub_is_refused_since_its_config_may_name_modules(private, hub):
    shutil.copy(private[1] / "model.yaml", hub(private[0], "me/run"))
    with pytest.raises(InputError, match=r"has a config\.yaml"):
        runs.find_run("hf:me/run")


@pytest.mark.parametrize(
    ("key", "value", "fault"),
    [
        ("extra_terms", ["payload:Term"], "extra_terms: no such setting"),
        ("base", "other.yaml", "base: no such setting"),
        ("format", 2, "Upgrade"),
        ("targets", [{"size": [64, 64], "stills": {"name": "payload:Reader"}}], "stills: no such setting"),
        ("targets", [{"size": [1, 1]}], "at least 64"),
        ("name", "hf-hub:me/encoder", "not a plain name"),
        ("name", "local-dir:encoder", "not a plain name"),
        ("weights", "weights.pt", "cannot name a file"),
        ("options", {"checkpoint_path": "weights"}, "not allowed"),
        ("options", {"pretrained_cfg_overlay": {"file": "weights.pt"}}, "not allowed"),
        ("options", {"act_layer": ["folder/weights.pt"]}, "only numbers and single words"),
    ],
)
def test_a_description_can_name_no_module_file_or_host(private, hub, tmp_path, key, value, fault):
    folder = shutil.copytree(private[1], tmp_path / "edited")
    settings = yaml.safe_load((folder / "model.yaml").read_text())
    (settings["model"]["encoder"] if key in settings["model"]["encoder"] else settings)[key] = value
    (folder / "model.yaml").write_text(yaml.safe_dump(settings))
    with pytest.raises(InputError, match=fault):
        Predictor.load(folder)


def test_a_stored_mask_is_a_png_and_nothing_else(private, tmp_path):
    folder = shutil.copytree(private[1], tmp_path / "edited")
    masks = {"target_2": base64.b64encode(b"%!PS-Adobe-3.0 EPSF-3.0").decode()}
    runs.save_tensors(folder / runs.MODEL, runs.load_tensors(folder / runs.MODEL)[0], step=1, masks=masks)
    with pytest.raises(InputError, match="must be a PNG"):
        Predictor.load(folder)


def test_nothing_is_overwritten_and_what_cannot_be_shared_leaves_no_folder(private, tmp_path):
    run, folder = private
    for out in (run, folder, run / runs.CONFIG):
        with pytest.raises(SystemExit, match="not an empty folder"):
            share.main(["--checkpoint", str(run), "--out", str(out)])
    tensors, _ = runs.load_tensors(run / runs.MODEL)
    diverged = shutil.copytree(run, tmp_path / "diverged")
    runs.save_tensors(diverged / runs.MODEL, {key: value * torch.nan for key, value in tensors.items()}, step=1)
    for origin, fault in (("base", "comes with the package"), (folder, "shared model already"), (diverged, "diverged")):
        with pytest.raises(SystemExit, match=fault):
            share.main(["--checkpoint", str(origin), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()
