"""What the commands do before their work: help without the large libraries, and the flags of speed."""

import subprocess
import sys

import cv2
import pytest
import torch

from perception.cli import eval_depth, eval_seg, predict, report, train
from tests.launching import ROOT

SCRIPTS = [x for folder in ("tools", "experiments") for x in (ROOT / folder).glob("*.py")]
SLOW = {"accelerate", "av", "h5py", "kornia", "matplotlib", "onnx", "scipy", "tensorboard", "timm", "torch"}
EVERY_HELP = """
import runpy, sys
for script in sys.argv[1:]:
    sys.argv = [script, "--help"]
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        assert not ending.code, script
    print(script, *{name.partition(".")[0] for name in sys.modules}, file=sys.stderr)
"""


def test_no_help_imports_a_slow_library():
    done = subprocess.run([sys.executable, "-c", EVERY_HELP, *SCRIPTS], capture_output=True, text=True, check=True)
    assert done.stdout.count("usage: ") == len(SCRIPTS) > 10
    for script, *imported in map(str.split, done.stderr.splitlines()):
        assert "perception" in imported and not SLOW & set(imported), script


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ([], {}),
        (["--compile"], {"compile": True}),
        (["--compile", "--seed", "1"], {"compile": True, "seed": 1}),
        (["--compile", "true"], {"compile": True}),
        (["--compile=false"], {"compile": False}),
    ],
)
def test_compile_is_a_flag_with_or_without_a_value(flags, wanted):
    assert train.parse(flags)[1] == wanted


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (eval_seg, ["--checkpoint", "none"]),
        (eval_depth, ["--checkpoint", "none"]),
        (predict, ["none", "--out", "out"]),
        (report, ["none"]),
    ],
)
def test_threads(command, flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = cv2.getNumThreads()
    with pytest.raises(SystemExit, match="none"):
        command.main([*flags, "--threads", "3"])
    found = torch.get_num_threads(), cv2.getNumThreads()
    cv2.setNumThreads(before)
    assert found == (3, 3)
    with pytest.raises(SystemExit):
        command.main([*flags, "--threads", "0"])
    assert "--threads: expected a whole number from 1" in capsys.readouterr().err
