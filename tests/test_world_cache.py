"""A world is rendered once, the same whoever renders it."""

import subprocess
import sys

import pytest

from perception_datasets.classes import class_set
from perception_datasets.errors import InputError
from perception_datasets.spec import World
from perception_datasets.world import cache, open_world
from tests.test_world import SEVEN, SIZE


def test_the_seed_decides_the_frames_and_the_number_of_workers_does_not(tmp_path, monkeypatch):
    def images(seed, workers):
        monkeypatch.setattr(cache, "usable_cores", lambda: workers)
        reader = open_world(World(frames=4, seed=seed), SIZE, False, SEVEN, tmp_path / str(workers))
        return [reader.image(i).tobytes() for i in range(4)]

    monkeypatch.setattr(cache, "STILLS", 1)
    first = images(0, 1)
    assert first == images(0, 3)
    assert len({*first, *images(1, 1)}) == 8


def test_a_world_is_rendered_again_only_when_something_changes(tmp_path, monkeypatch):
    def path(size=SIZE, video=False, classes=SEVEN):
        return open_world(World(frames=1), size, video, classes, tmp_path).files(0)[0]

    first = path()
    written = first.stat().st_mtime_ns
    assert path(classes=class_set("19")) == first and first.stat().st_mtime_ns == written
    others = [path(size=(48, 32)), path(video=True)]
    monkeypatch.setattr(cache, "RENDERER", "edited")
    assert len({first, *others, path()}) == len(list(tmp_path.iterdir())) == 4


def render_in_a_process(folder, frames):
    script = (
        "import sys, pathlib, perception_datasets.world as w\n"
        "from perception_datasets import classes, spec\n"
        f"w.open_world(spec.World({frames}), {SIZE}, False, classes.class_set('7'), pathlib.Path(sys.argv[1]))"
    )
    return subprocess.Popen([sys.executable, "-c", script, folder], stderr=subprocess.PIPE)


def test_two_jobs_can_render_one_world_at_once(tmp_path):
    jobs = [render_in_a_process(tmp_path, 6) for _ in range(2)]
    for job in jobs:
        job.communicate()
    assert [job.returncode for job in jobs] == [0, 0]
    (written,) = tmp_path.glob("*/[!.]*")
    reader = open_world(World(6), SIZE, False, SEVEN, tmp_path)
    assert reader.files(0) == [written] and reader.image(5).any()


def test_a_damaged_or_unwritable_cache_is_named(tmp_path):
    reader = open_world(World(frames=1), SIZE, False, SEVEN, tmp_path)
    reader.files(0)[0].write_bytes(b"not HDF5")
    with pytest.raises(InputError, match="Delete it"):
        reader.image(0)
    with pytest.raises(InputError, match="Cannot write"):
        open_world(World(frames=1), SIZE, False, SEVEN, reader.files(0)[0])
