import os
from pathlib import Path

import pytest
import torch
import yaml
from accelerate.state import AcceleratorState
from hypothesis import settings

os.environ["ACCELERATE_USE_CPU"] = "1"  # only CPUs repeat bit for bit; test_cuda.py opts out
os.environ["PERCEPTION_PRECISION"] = "fp32"  # the tolerances are those of float32
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The street-mini data root (docs/datasets.md)."""
    if not os.environ.get("PERCEPTION_DATA"):
        pytest.skip("set PERCEPTION_DATA to test on real frames")
    return Path(os.environ["PERCEPTION_DATA"]).resolve()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A config file for `tiny.yaml`, with a world cache that all tests share."""
    folder = tmp_path_factory.mktemp("tiny")
    base = Path(__file__).with_name("tiny.yaml")
    (folder / "tiny.yaml").write_text(yaml.safe_dump({"base": str(base), "cache_dir": str(folder / "cache")}))
    return folder / "tiny.yaml"


@pytest.fixture(autouse=True)
def _fresh_state():
    """Accelerate keeps its precision in a singleton. Tiny tensors are faster on one thread."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)
