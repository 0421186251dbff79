"""The cache is whole or absent whatever stops its writer, and it gives back only what is ours and unused."""

import os
import resource
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from perception.cli import cache
from perception_datasets import InputError, World, class_set
from perception_datasets.io.atomic import PARTIAL_FILES, DiskFull, atomic_path, remove_abandoned
from perception_datasets.io.hdf5 import Hdf5Writer
from perception_datasets.storage.cache import CacheEntry, trim, usage
from perception_datasets.world import open_world
from perception_datasets.world.plan import RenderPlan
from tests.filming import drive, write_video
from tests.launching import start
from tests.test_footage import footage
from tests.test_signals import wait_for
from tests.test_training import train

RENDER = """
import sys
from pathlib import Path
from perception_datasets import World, class_set
from perception_datasets.world import open_world
open_world(World(frames=48), (64, 64), False, class_set("7"), Path(sys.argv[1]))
"""


@contextmanager
def full_disk(room=0):
    """No file can grow beyond `room` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def world(folder, frames=48):
    return open_world(World(frames=frames), (64, 64), False, class_set("7"), folder)


def test_a_disk_that_is_full_for_one_frame_publishes_nothing(tmp_path, monkeypatch):
    path, plain, calls = write_video(tmp_path / "a.mp4", drive(8)), Hdf5Writer.append, iter(range(99))

    def append(*arguments):
        with full_disk(0 if next(calls) == 4 else resource.RLIM_INFINITY):
            plain(*arguments)

    monkeypatch.setattr(Hdf5Writer, "append", append)
    with pytest.raises(DiskFull, match="Make room on the disk at /"):
        footage(path)
    assert not [*tmp_path.rglob("*.h5"), *tmp_path.rglob(PARTIAL_FILES)]
    assert all(footage(path).image(index).any() for index in range(6))


def test_a_disk_that_stays_full_ends_the_command_with_one_line(tiny, tmp_path):
    with full_disk(20_000):
        process = start("tools/check_data.py", "--config", tiny, "--cache_dir", tmp_path, "--sheet", tmp_path / "a.png")
    (line,) = process.communicate()[0].splitlines()
    assert process.returncode == 1 and line.startswith(f"error: Cannot write {tmp_path}") and "disk at" in line


def test_a_killed_render_worker_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(RenderPlan, "render", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(InputError, match="was killed"):
        world(tmp_path)


def test_after_a_kill_the_workers_end_and_the_next_job_continues(tmp_path):
    process = start("-c", RENDER, tmp_path)
    wait_for(lambda: any(tmp_path.glob("*/*.h5")), process)
    process.kill()
    process.communicate(timeout=60)  # the workers hold its output open
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*.h5")}
    (next(iter(done)).parent / f".{'0' * 32}.partial").touch()
    reader = world(tmp_path)
    assert len(done) < 6 and all(path.stat().st_mtime_ns == stamp for path, stamp in done.items())
    assert not list(tmp_path.rglob(PARTIAL_FILES))
    assert all(np.array_equal(reader.image(k), reader.plan.render(k)[0][0].image) for k in (0, 47))


def test_only_a_dead_writers_temporary_file_is_removed(tmp_path):
    (tmp_path / ".mine.partial").touch()
    with atomic_path(tmp_path / "a") as partial:
        (tmp_path / f".{'0' * 32}.partial").touch()
        remove_abandoned(tmp_path)
        assert set(tmp_path.iterdir()) == {partial, tmp_path / ".mine.partial"}


def filled(folder, name, age):
    entry = CacheEntry(folder, "world", name)
    entry.path(".h5").write_bytes(bytes(1000))
    os.utime(next(entry.folder.glob(".*")), (time.time() - age,) * 2)
    return entry


def test_the_least_recently_used_go_first_but_never_what_is_in_use(tmp_path):
    held = filled(tmp_path, "held", 400)
    old, recent, used_again = (filled(tmp_path, age, age).folder for age in (200, 100, 300))
    CacheEntry(tmp_path, "world", 300)
    assert [each.folder for each in trim(tmp_path, 3000e-9)] == [old]
    assert {each.folder: each.is_in_use for each in usage(tmp_path)} == {
        held.folder: True,
        recent: False,
        used_again: False,
    }


def test_clearing_keeps_the_users_files(tmp_path, capsys):
    ours = filled(tmp_path, "a", 0).folder
    theirs = [ours / "notes.h5", tmp_path / f"world-{'0' * 16}" / f"{'0' * 16}.h5", tmp_path / "world-1.h5"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True), path.touch()
    cache.main(["--cache_dir", str(tmp_path)])
    assert ours.name in capsys.readouterr().out
    cache.main(["--cache_dir", str(tmp_path), "--clear"])
    assert set(filter(Path.is_file, tmp_path.rglob("*"))) == set(theirs)


def test_training_keeps_the_cache_to_its_limit_and_its_own_worlds_in_it(tiny, tmp_path):
    old = filled(tmp_path, "old", 100).folder
    train(tiny, tmp_path / "run", "--cache_dir", tmp_path, "--cache_gb", 0, "--stop_after", 1)
    assert not old.exists() and len(usage(tmp_path)) == 3
