"""Files are whole or absent."""

import os
import threading

import pytest

from perception_datasets import InputError
from perception_datasets.io.atomic import atomic_path, write_atomically


def test_a_failure_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    write_atomically(path := tmp_path / "new/scores.json", "old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as partial:
        partial.write_text("half")
        assert path.read_text() == "old"
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_a_link_is_replaced_and_its_target_kept(tmp_path):
    (tmp_path / "other").write_text("kept")
    (tmp_path / "link").symlink_to("other")
    write_atomically(tmp_path / "link", "new")
    assert [(tmp_path / name).read_text() for name in ("link", "other")] == ["new", "kept"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=write_atomically, args=(pipe, "scores"), daemon=True)
    writer.start()
    assert pipe.read_text() == "scores" and pipe.is_fifo()


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match=f"Cannot write {tmp_path}: Is a directory"):
        write_atomically(tmp_path, "text")
