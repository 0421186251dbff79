"""Studies on the tiny config: shared beginnings change nothing, and a second call trains nothing."""

import json

import pytest
import torch
import yaml

from perception import runs
from perception.ablation import branching
from perception.ablation.study import load_study
from perception.ablation.summary import table
from perception.cli import ablate, eval_seg
from perception.config.load import load_config
from perception.ranks import Ranks
from perception.training.run import train
from tests.filming import view, write_image

VALIDATION = {"name": "world", "world": {"frames": 3, "looks": ["fog"], "seed": 2}}
ADAPTATION = ["sfm", "confusion", "adversary", "pseudo_labels", "restyled_labels", "consistency", "distillation"]


def study_file(folder, tiny, rows):
    settings = {"stages.warm_up.steps": 1, "stages.self_training.steps": 2}
    settings |= {"targets.fog.val_labels": VALIDATION, "targets.fog.val_depth": VALIDATION}
    (folder / "study.yaml").write_text(yaml.safe_dump({"config": str(tiny), "settings": settings, "rows": rows}))
    return folder / "study.yaml"


def test_a_study_shares_warm_ups_scores_like_the_tools_and_resumes(tiny, tmp_path, monkeypatch):
    rows = {"all": {}, "no $trust$": {"settings": {"coast.gamma": 0}}, "source": {"without": ADAPTATION, "seeds": 2}}
    study, out = study_file(tmp_path, tiny, rows), tmp_path / "out"
    ablate.main(["--study", str(study), "--out", str(out), "--only", "all"])
    ablate.main(["--study", str(study), "--out", str(out)])
    assert (len(list(out.glob("*-step1-*"))), len(list(out.glob("*-step3-*")))) == (3, 4)
    text = (out / "table.md").read_text()
    assert [" ± " in line for line in text.splitlines()[2:5]] == [False, False, True] and (out / "plot.png").exists()

    config = load_study(study).run("all", 0, {})
    branched = out / branching.folder_name(config)
    train(config, tmp_path / "whole", Ranks())
    ours, whole = (runs.load_tensors(run / runs.MODEL)[0] for run in (branched, tmp_path / "whole"))
    assert all(torch.equal(ours[key], whole[key]) for key in whole)
    eval_seg.main(["--checkpoint", str(branched), "--targets", "--json", str(tmp_path / "seg.json")])
    scores = json.loads((branched / "scores.json").read_text())["scores"]
    assert scores["Mean mIoU"] == json.loads((tmp_path / "seg.json").read_text())["mean_miou"]

    monkeypatch.setattr(branching, "train", None)
    monkeypatch.setattr("perception.cli.jobs.ablate.score", None)
    ablate.main(["--study", str(study), "--out", str(out), "--workers", "1"])
    assert (out / "table.md").read_text() == text


@pytest.mark.parametrize(
    ("row", "message"),
    [({"without": ["smf"]}, "no stage weighs"), ({"settings": {"coast.gama": 0}}, "gama"), ({"seed": 2}, "seed")],
)
def test_a_bad_row_is_refused_before_any_training(tiny, tmp_path, row, message):
    study = study_file(tmp_path, tiny, {"all": {}, "bad": row})
    with pytest.raises(SystemExit, match=message):
        ablate.main(["--study", str(study), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


def test_the_table_gives_means_and_sample_deviations():
    lines = table({"a": [{"Mean mIoU": x} for x in (60, 62, 64)], "b": [{"AbsRel": 0.1234}]}).splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]
    assert cells == [["a", "3", "62.0 ± 2.0", ""], ["b", "1", "", "0.123"]]


def test_a_change_of_code_or_data_gives_a_run_another_folder(tiny, tmp_path, monkeypatch):
    write_image(tmp_path / "photos/a.png", view(0))
    fog = {"name": "photos", "root": str(tmp_path / "photos"), "world": None}
    config = load_config(tiny, {"targets.fog.stills": fog})
    names = [branching.folder_name(config), branching.folder_name(config)]
    write_image(tmp_path / "photos/a.png", view(1))
    names.append(branching.folder_name(config))
    monkeypatch.setattr(branching, "code_version", lambda: "edited")
    assert names[0] == names[1] and len({*names, branching.folder_name(config)}) == 3
