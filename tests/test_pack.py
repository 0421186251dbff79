import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from perception_datasets.errors import InputError
from perception_datasets.storage import pack
from perception_datasets.storage.pack import PackReader, PackRecipe, write_pack
from tests import trees
from tests.test_readers import opened

SIZE = (96, 40)
RECIPE = PackRecipe(SIZE, frozenset({"labels"}), {"classes": "7"})


def assert_same(packed, source, fields):
    assert list(packed.keys) == list(source.keys)
    for index in range(len(source)):
        ours, theirs = (vars(reader.sample(index, fields, SIZE)).values() for reader in (packed, source))
        for one, other in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(one, other, strict=True)


@pytest.fixture
def gta5(tmp_path):
    """The reader, its root, and the path for its pack."""
    trees.write_gta5(tmp_path / "gta5")
    return opened(tmp_path, "gta5"), tmp_path / "gta5", tmp_path / "packs/gta5.h5"


@pytest.mark.parametrize(("name", "video"), [("idd", False), ("vkitti2", True), ("cityscapes", False)])
def test_a_pack_gives_the_same_bits_without_its_source(tmp_path, name, video):
    """IDD repeats its file names in every drive."""
    getattr(trees, f"write_{name}")(tmp_path / name)
    source = opened(tmp_path, name, video=video)
    write_pack(tmp_path / "x.h5", source, PackRecipe(SIZE, source.offers, {}), tmp_path / name, threads=2)
    shutil.copytree(tmp_path / name, tmp_path / "moved" / name)
    shutil.rmtree(tmp_path / name)
    packed = PackReader(tmp_path / "x.h5")
    for fields in (source.offers, ()):
        assert_same(packed, opened(tmp_path / "moved", name, video=video), fields)


def test_video_frames_are_stored_once_and_only_the_asked_fields(tmp_path):
    trees.write_vkitti1(tmp_path / "vkitti1")
    recipe = PackRecipe(SIZE, frozenset({"camera", "neighbours"}), {})
    write_pack(tmp_path / "x.h5", opened(tmp_path, "vkitti1", video=True), recipe, tmp_path / "vkitti1")
    with h5py.File(tmp_path / "x.h5") as file:
        assert (len(file["keys"]), len(file["image"])) == (6, 10)
        assert not {"labels", "depth"} & set(file)
    assert PackReader(tmp_path / "x.h5").offers == recipe.fields


def test_an_open_pack_works_in_other_processes(gta5):
    source, root, path = gta5
    write_pack(path, source, RECIPE, root)
    packed = PackReader(path)
    packed.image(0)
    assert_same(pickle.loads(pickle.dumps(packed)), source, {"labels"})
    worker = multiprocessing.get_context("fork").Process(target=assert_same, args=(packed, source, {"labels"}))
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def pack_until_killed(folder):
    """Dies inside the second block, with one of its frames written and not yet vouched for."""
    pack.BLOCK = 2
    write, written = h5py.Dataset.__setitem__, []

    def write_then_die(self, where, values):
        write(self, where, values)
        written.append((self.name, where))
        if written[-1] == ("/image", 2):
            os.kill(os.getpid(), signal.SIGKILL)

    h5py.Dataset.__setitem__ = write_then_die
    write_pack(folder / "packs/gta5.h5", opened(folder, "gta5"), RECIPE, folder / "gta5")


@pytest.mark.parametrize(("source_changes", "decoded"), [(False, [2, 3, 4]), (True, [0, 0, 1, 2, 3, 4])])
def test_packing_resumes_after_a_kill(gta5, tmp_path, source_changes, decoded):
    source, root, path = gta5
    code = "import sys, tests.test_pack as t; t.pack_until_killed(t.Path(sys.argv[1]))"
    killed = subprocess.run([sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parents[1])
    assert killed.returncode == -signal.SIGKILL
    assert not path.exists()
    if source_changes:
        trees.save_photo(root / "images/00001.png", place="elsewhere")
    calls, image = [], source.image
    source.image = lambda index: calls.append(index) or image(index)
    write_pack(path, source, RECIPE, root)
    assert calls == decoded
    assert_same(PackReader(path), source, {"labels"})
    assert list(path.parent.iterdir()) == [path]


def as_jpeg(root):
    for path in list(root.glob("images/*")):
        path.rename(path.with_suffix(".jpg"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda root: None, None),
        (shutil.rmtree, None),
        (lambda root: shutil.rmtree(root / "images"), None),
        (lambda root: os.utime(root / "labels/00002.png", (1, 1)), "00002.png has changed"),
        (lambda root: (root / "images/00003.png").unlink(), "00003.png has been removed"),
        (lambda root: trees.save_photo(root / "images/00009.png"), "images/00009 has been added"),
        (as_jpeg, "00001.png has been removed"),
    ],
)
def test_a_changed_source_makes_a_pack_stale(gta5, tmp_path, change, reason):
    source, root, path = gta5
    write_pack(path, source, RECIPE, root)
    change(root)
    found = PackReader(path).staleness(RECIPE, root, lambda: opened(tmp_path, "gta5"))
    assert found is None if reason is None else reason in found


def test_other_settings_make_a_pack_stale(gta5, monkeypatch):
    source, root, path = gta5
    write_pack(path, source, RECIPE, root)

    def staleness(**changes):
        return PackReader(path).staleness(replace(RECIPE, **changes), root, lambda: source)

    assert "size [96, 40], not [64, 64]" in staleness(size=(64, 64))
    assert "classes 7, not 19" in staleness(settings={"classes": "19"})
    assert "fields" in staleness(fields=frozenset())
    monkeypatch.setattr(pack, "FORMAT", pack.FORMAT + 1)
    assert "format" in staleness()


def test_missing_sources_and_truncated_packs_are_named(gta5):
    source, root, path = gta5
    write_pack(path, source, RECIPE, root)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"gta5\.h5.*truncated"):
        PackReader(path)
    (root / "labels/00004.png").unlink()
    with pytest.raises(InputError, match=r"missing.*00004\.png"):
        write_pack(path, source, RECIPE, root)
