import subprocess
import sys
from pathlib import Path

import pytest

from perception.cli.common import config_parser, parse_with_overrides
from perception.config.load import differences, load_config, preset_names, to_yaml
from perception_datasets.errors import InputError

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("preset", [name for name in preset_names() if not name.startswith("footage")])
def test_a_saved_config_loads_as_it_was(preset, tmp_path):
    config = load_config(preset)
    (tmp_path / "config.yaml").write_text(to_yaml(config))
    assert load_config(tmp_path / "config.yaml") == config


def test_flags_override_the_config_wherever_they_stand():
    flags = "--targets.fog.batch 8 --config demo --stages.warm_up.rates.encoder=1e-5 --classes 19 --data_root 2011_09"
    args, overrides = parse_with_overrides(config_parser(""), flags.split())
    assert differences(load_config("demo"), load_config(args.config, overrides)) == {
        "targets.fog.batch": (2, 8),
        "stages.warm_up.rates.encoder": (3e-4, 1e-5),
        "classes": ("7", "19"),
        "data_root": (None, "2011_09"),
    }


def test_the_control_differs_from_street_mini_only_in_adaptation_weights():
    control = load_config("street-mini-source-only")
    assert all(".weights." in key for key in differences(load_config("street-mini"), control))
    for stage in control.stages.values():
        assert {name for name, weight in stage.weights.items() if weight} == {"source_labels", "source_depth"}


def test_targets_and_the_real_source_are_settings():
    assert list(load_config("coast-7", {"use_targets": ["idd", "cityscapes"]}).targets) == ["idd", "cityscapes"]
    real = load_config("coast-19", {"use_as_source": "idd"})
    assert (list(real.sources), list(real.targets)) == (["idd"], ["cityscapes", "mapillary"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding, tmp_path):
    (tmp_path / "mine.yaml").write_bytes("base: demo\r\ndata_root: données\r\n".encode(encoding))
    assert load_config(tmp_path / "mine.yaml") == load_config("demo", {"data_root": "données"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: demo\ntargets: {fog: {btach: 2}}", "targets.fog.btach: no such setting"),
        ("base: demo\ntargets: {fog: {crop: [512, 64]}}", "targets.fog: crop .* does not fit"),
        ("base: demo\nstages: {warm_up: {weights: {sfm: .nan}}}", "warm_up.weights.sfm: .* finite"),
        ("base: demo\nstages: {warm_up: {clip_norm: -1}}", "clip_norm: .* greater than 0"),
        ("base: demo\ncoast: {class_weights: {sky: -1}}", "class_weights.sky: .* greater than or equal to 0"),
        ("base: demo\nuse_targets: [rain]", "use_targets names"),
        ("base: demo\nseed: 1\nseed: 2", "`seed` appears twice"),
        ("base: demo\nseed: !!python/name:os.getcwd", "cannot be read as YAML"),
        ("base: demo\nformat: 2", "format 2"),
        ("base: mine.yaml", "its own `base`"),
        ("base: dmeo", "neither a file nor a preset"),
        ("", "key: value"),
        pytest.param("#" * (2 << 20), "too large", id="huge"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "mine.yaml")


def test_the_name_datasets_is_left_to_hugging_face():
    assert not (ROOT / "datasets/__init__.py").exists()


def test_the_readers_need_neither_torch_nor_the_network():
    code = "import sys, perception_datasets.catalogue as c; list(map(c.reader_class, c.READERS)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "perception_datasets.public.kitti" in loaded and not {"torch", "perception"} & set(loaded)
