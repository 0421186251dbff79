"""The manual's examples run as they are printed, and its links, scripts and flags exist."""

import json
import re
import shlex
import sys
import tomllib
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import yaml
from accelerate.commands.launch import launch_command_parser
from PIL import Image

from perception import Predictor
from perception.cli import export, predict, train
from perception.cli.common import config_parser, parse_with_overrides
from perception.config.load import load_config, preset_names
from perception.data.entries import DatasetEntry
from perception_datasets import Camera
from tests.filming import drive, write_video

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMANDS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
FOREIGN_FLAGS = {"pip": {"--no-deps"}, "tensorboard": {"--logdir"}}


def blocks(page, *languages):
    return [code for language, code in FENCE.findall((ROOT / page).read_text()) if language in languages]


def shell_lines(page):
    """Each command as its words. Brackets around optional flags are dropped."""
    text = "\n".join(blocks(page, "sh", "bash")).replace("\\\n", " ")
    text = re.sub(r"\[(--[^]]*)\]", r"\1", text)
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]


def split_command(words):
    """The words before one of the project's commands, its module, and its arguments."""
    for place, word in enumerate(words):
        if word in COMMANDS:
            module = COMMANDS[word].partition(":")[0]
        elif re.fullmatch(r"(tools|experiments)/\w+\.py", word):
            module = re.search(r"perception\.cli\.\w+", (ROOT / word).read_text())[0]
        else:
            continue
        return words[:place], import_module(module), words[place + 1 :]
    return words, None, []


def run_python(page):
    """Runs a page's examples in turn, and returns their variables."""
    variables = {}
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), variables)
    return variables


def log(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def user_folder(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    train.main(["--config", str(tiny), "--out", str(folder / "runs/mine"), "--stop_after", "1"])
    coarse = np.random.default_rng(0).integers(256, size=(9, 16, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((192, 108)).save(folder / "street.jpg")
    return folder


@pytest.fixture
def save_examples(tiny, tmp_path, monkeypatch):
    """Saves the blocks that start with a file's name. The tiny config stands in for the demo."""
    monkeypatch.chdir(tmp_path)
    modules = []

    def save(page):
        for code in blocks(page, "python", "yaml"):
            path = Path(re.match(r"# (\w+\.(py|yaml))\n", code)[1])
            path.write_text(code.replace("base: demo", f"base: {tiny}"))
            modules.extend([path.stem] if path.suffix == ".py" else [])
        monkeypatch.syspath_prepend(tmp_path)
        for name in modules:
            import_module(name)

    yield save
    for name in modules:
        sys.modules.pop(name, None)


def test_every_page_with_python_has_a_test_below():
    tested = ["adding-a-dataset", "adding-a-term", "deploy", "onnx", "python", "virtual-world"]
    assert {page for page in PAGES if blocks(page, "python")} == {f"docs/{name}.md" for name in tested}


def test_predicting(user_folder, monkeypatch):
    monkeypatch.chdir(user_folder)
    found = run_python("docs/python.md")
    result, points = found["result"], found["points"]
    assert result.labels.shape == result.confidence.shape == result.depth.shape == (108, 192)
    assert result.lens.fx == pytest.approx(140)
    assert result.lens.distorts
    assert np.array_equal(points[..., 2], result.depth)
    assert points[54, 10, 0] < 0 < points[54, -10, 0]


def test_reading_a_videos_compact_maps(user_folder, monkeypatch):
    monkeypatch.chdir(user_folder)
    predict.main(
        [str(write_video(Path("drive.mp4"), drive(2))), "--out", "predictions", "--fov", "80", "--save", "maps"]
    )
    found = run_python("docs/deploy.md")
    assert found["seconds"] == 0 and found["labels"].shape == found["metres"].shape and found["metres"].all()


def test_the_onnx_example_agrees_with_the_predictor(user_folder, monkeypatch):
    monkeypatch.chdir(user_folder)
    words, *_ = shell_lines("docs/onnx.md")
    export.main(split_command(words)[2])
    found = run_python("docs/onnx.md")
    size = found["width"], found["height"]
    expected = Predictor.load("runs/mine")("street.jpg", fov=81.4, size=size, output=size)
    assert found["depth"][0] == pytest.approx(expected.depth, rel=1e-3)
    assert (found["labels"][0] == expected.labels).mean() > 0.99


def test_the_virtual_world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = run_python("docs/virtual-world.md")
    assert found["image"].shape == found["previous"].shape == (160, 512, 3)
    assert found["poses"].shape == (2, 4, 4)
    assert np.isinf(found["depth"][found["labels"] == found["class_set"]("7").index("sky")]).all()


def test_the_terms_train_and_the_setting_changes_the_loss(tiny, save_examples):
    save_examples("docs/adding-a-term.md")
    plain, soft = (split_command(words)[2] for words in shell_lines("docs/adding-a-term.md"))

    def first_step(out, *flags):
        train.main(["--config", str(tiny), "--out", out, "--stop_after", "1", *flags])
        return log(out)[0]

    entropy = first_step("plain", *plain)["loss_entropy/fog"]
    assert 0 < entropy < first_step("soft", *soft)["loss_soft_entropy/fog"] < np.log(7)
    assert yaml.safe_load(Path("soft/config.yaml").read_text())["terms"] == {"soft_entropy": {"temperature": 2}}
    assert first_step("default", *soft[:-2])["loss_soft_entropy/fog"] == pytest.approx(entropy)
    with pytest.raises(SystemExit, match="temperature"):
        first_step("negative", *soft[:-1], "-1")


def write_town(root):
    """Four frames in each split. From the top, the labels are sky, building, car, road and none."""
    scene = np.random.default_rng(0).integers(256, size=(8, 32, 3), dtype=np.uint8)
    scene = np.asarray(Image.fromarray(scene).resize((256, 64)))
    labels = np.uint8([2, 1, 3, 0, 255]).repeat([16, 16, 16, 8, 8])[:, None].repeat(192, 1)
    for split in ("train", "val"):
        for number in range(4):
            image, depth = (
                scene[:, 4 * number + 40 * (split == "val") :][:, :192],
                np.full((64, 192), 10 * 256, np.uint16),
            )
            for kind, pixels in {"images": image, "labels": labels, "depth": depth}.items():
                path = root / split / kind / f"drive1/{number:06}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(path)


def test_the_dataset_is_checked_trained_on_and_scored(save_examples):
    save_examples("docs/adding-a-dataset.md")
    write_town(Path("data/town"))
    _, check, training, scoring = map(split_command, shell_lines("docs/adding-a-dataset.md"))
    for (_, command, flags), more in ((check, []), (training, ["--stop_after", "1"]), (scoring, ["--json", "s.json"])):
        command.main([*flags, *more])
    assert log("runs/town")[0]["loss_source_labels/town"] > 0
    scores = json.loads(Path("s.json").read_text())["targets"]["town"]
    assert scores["images"] == 4
    assert None not in [scores["iou"][name] for name in ("sky", "construction", "vehicle", "flat")]
    reader = DatasetEntry(load_config("runs/town/config.yaml"), "town", "val_labels").open()
    assert reader.labels(0)[[0, 16, 32, 48, 56], 0].tolist() == [4, 1, 6, 0, 255]


def test_the_dataset_with_a_camera_depth_and_video(save_examples):
    save_examples("docs/adding-a-dataset.md")
    write_town(Path("data/town"))
    train.main(["--config", "drives.yaml", "--data_root", "data", "--out", "run", "--stop_after", "1"])
    assert log("run")[0]["loss_sfm/town.video"] > 0
    config = load_config("run/config.yaml")
    assert len(DatasetEntry(config, "town", "video").open()) == 2
    reader = DatasetEntry(config, "town", "val_depth").open()
    assert reader.camera(0).fx == pytest.approx(96)
    assert (reader.depth(0) == 10).all()


def test_a_reader_whose_camera_distorts_is_refused(save_examples, monkeypatch):
    save_examples("docs/adding-a-dataset.md")
    write_town(Path("data/town"))
    bent = replace(Camera.from_fov(90, (192, 64)), distortion=(-0.2, 0, 0, 0))
    monkeypatch.setattr("drives.Drives.camera", lambda *_: bent)
    with pytest.raises(SystemExit, match=r"town\.video has distortion"):
        train.main(["--config", "drives.yaml", "--data_root", "data", "--out", "run"])


def test_a_reader_with_an_unknown_placeholder_is_told_the_known_ones(save_examples, monkeypatch):
    save_examples("docs/adding-a-dataset.md")
    write_town(Path("data/town"))
    monkeypatch.setattr("town.Town.file_names", {"labels": "{site}/{name}.png"})
    with pytest.raises(SystemExit, match="may use split, folder and name, not 'site'"):
        train.main(["--config", "town.yaml", "--data_root", "data", "--out", "run"])


def prose(path):
    return FENCE.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)$", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(ROOT / page)):
        file, _, anchor = link.partition("#")
        path = (ROOT / page).parent / file if file else ROOT / page
        assert path.exists(), link
        assert not anchor or anchor in anchors(path), link


def flags_in(words):
    return {word for word in words if word.startswith("--")}


@cache
def launcher_flags():
    return set(launch_command_parser()._option_string_actions)


@pytest.mark.parametrize("page", [page for page in PAGES if shell_lines(page)])
def test_scripts_and_flags_exist(page, capsys):
    for words in shell_lines(page):
        for word in words:
            assert not word.startswith(("tools/", "experiments/")) or (ROOT / word).exists(), word
        if words[0] == "sbatch":  # the script hands its arguments to training
            words = ["perception-train", *words[2:]]
        before, command, arguments = split_command(words)
        known = launcher_flags() if "accelerate" in before else FOREIGN_FLAGS.get(words[0], set())
        assert flags_in(before) <= known, words
        if not hasattr(command, "main"):
            continue
        with pytest.raises(SystemExit):
            command.main(["--help"])
        usage = capsys.readouterr().out
        if settings := flags_in(arguments) - set(re.findall(r"--\w+", usage.partition("\n\n")[0])):
            assert "--dotted.key" in " ".join(usage.split()), words
            kept = [x for place, word in enumerate(arguments) if word in settings for x in arguments[place : place + 2]]
            preset = next((word for word in arguments if word in preset_names()), "demo")
            preset = preset.replace("footage-student", "street-mini-student")  # which has targets without its teacher
            load_config(preset, parse_with_overrides(config_parser(""), kept)[1])  # refuses an unknown key
