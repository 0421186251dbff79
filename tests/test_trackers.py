"""Weights & Biases offline, and MLflow on a folder; and what a run records of its launches."""

import json
import os
import struct
import subprocess
import sys
from dataclasses import replace

import pytest

from perception.cli import train
from perception.config.load import load_config
from perception.ranks import Ranks
from perception.runs.metrics import read_log
from perception.training.hooks.trackers import MLflow
from perception.training.launches import checkout_state, describe_launch

LOSS = "loss_source_labels/world"


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    """One step without trackers, then two launches of one step with them."""
    folder = tmp_path_factory.mktemp("tracked")
    environment = {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_CONSOLE": "off",
        "WANDB_X_DISABLE_STATS": "true",
        "WANDB_X_DISABLE_META": "true",
        **{f"WANDB_{kind}_DIR": str(folder / kind) for kind in ("CACHE", "CONFIG", "DATA")},
        "MLFLOW_TRACKING_URI": (folder / "mlruns").as_uri(),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        out = ["--out", str(folder / "mine"), "--stop_after"]
        train.main(["--config", str(tiny), "--seed", "5", *out, "1"])
        train.main(["--resume", "--trackers", "[wandb, mlflow]", *out, "2"])
        train.main(["--resume", "--save_every", "7", *out, "3"])
        yield folder / "mine"
        sys.modules["wandb"].teardown()


def logged(run):
    curve = read_log(run, 3)["loss_source_labels"]["world"]
    return dict(zip(curve.steps.tolist(), curve.values.tolist(), strict=True))


def wandb_records(path):
    """Its file is a LevelDB log: a header of 7 bytes, then pieces of records in blocks of 32 KiB."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, record = path.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if (left := -place % 32768) in range(1, 7):
            place += left
            continue
        length, kind = struct.unpack_from("<HB", data, place + 4)
        record += data[place + 7 : place + 7 + length]
        place += 7 + length
        if kind in (1, 4):  # whole, or the last piece
            yield Record.FromString(record)
            record = b""


def test_wandb_gets_the_config_and_the_whole_log_in_one_run(run):
    records = [record for path in sorted(run.glob("wandb/offline-run-*/*.wandb")) for record in wandb_records(path)]
    starts = {(x.run.run_id, x.run.project, x.run.display_name) for x in records if x.HasField("run")}
    assert starts == {(json.loads((run / "trackers.json").read_text())["wandb"], "street-perception", "mine")}

    def plain(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    rows = [plain(x.history.item) for x in records if x.HasField("history")]
    assert {row["_step"]: row[LOSS] for row in rows} == logged(run) and len(rows) == 3
    settings = plain(item for x in records for item in x.config.update)
    assert (settings["seed"], settings["targets.fog.batch"], settings["save_every"]) == (5, 3, 7)


def test_mlflow_gets_the_config_and_the_whole_log_in_one_run(run):
    from mlflow import MlflowClient

    client = MlflowClient()
    (found,) = client.search_runs([client.get_experiment_by_name("street-perception").experiment_id])
    assert (found.info.run_name, found.info.status) == ("mine", "FINISHED")
    assert (found.data.params["seed"], found.data.params["targets.fog.batch"]) == ("5", "3")
    assert {x.step: x.value for x in client.get_metric_history(found.info.run_id, LOSS)} == logged(run)


def test_mlflow_takes_any_class_name(run, monkeypatch):
    import mlflow
    from accelerate import PartialState

    PartialState(cpu=True)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "names")
    tracker = MLflow(run, None)
    tracker.start()
    tracker.log({"val_iou_../<car> & bus/fog": 1.0}, step=1)
    tracker.finish()
    assert mlflow.get_run(tracker.id).data.metrics == {"val_iou_..__car_ _ bus/fog": 1.0}


def test_a_tracker_that_cannot_work_is_refused_at_once(run, tiny, tmp_path, monkeypatch):
    flags = ["--config", str(tiny), "--out", str(tmp_path / "run"), "--cache_dir", str(tmp_path / "cache")]
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(SystemExit, match=r"wandb is not installed.*pip install '\.\[wandb\]'"):
        train.main([*flags, "--trackers", "[wandb]"])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "no-such-kind:store")
    with pytest.raises(SystemExit, match="MLflow's store cannot be opened"):
        train.main([*flags, "--trackers", "[mlflow]"])
    assert not list(tmp_path.iterdir())


def test_each_launch_records_its_code_and_hardware(run):
    launches = json.loads((run / "launches.json").read_text())
    assert [launch["step"] for launch in launches] == [0, 1, 2]
    assert launches[0]["hardware"]["cores"] == len(os.sched_getaffinity(0))
    assert launches[0]["code"].keys() == {"commit", "changes", "digest"}


def test_the_commit_is_that_of_the_packages_own_checkout(tmp_path):
    def git(*words):
        author = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", "-C", tmp_path, *author, *words], text=True).strip()

    for folder in ("tracked", "installed"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "__init__.py").touch()
    git("init", "-q")
    git("add", "tracked")
    git("commit", "-qm", "First")
    commit = git("rev-parse", "HEAD")
    assert checkout_state(tmp_path / "tracked") == {"commit": commit, "changes": False}
    assert checkout_state(tmp_path / "installed")["commit"] != commit
    (tmp_path / "tracked/__init__.py").write_text("edited")
    assert checkout_state(tmp_path / "tracked") == {"commit": commit, "changes": True}


def test_the_first_lines_name_devices_precision_and_batch(tiny):
    config = replace(load_config(tiny), precision="bf16", accumulate=2)
    devices, precision, batch = describe_launch(config, Ranks()).splitlines()
    assert devices.startswith("Devices: 1 CPU process of 1 thread (")
    assert precision.startswith("Precision: bfloat16")
    assert batch == "Global batch: world 3, dusk.video 2, fog 3, in 2 passes."
