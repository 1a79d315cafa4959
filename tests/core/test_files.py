"""A file is replaced whole or not at all."""

import os

import pytest

from skysweep.core.files import replacing, write_private


@pytest.mark.parametrize("durable", [True, False])
def test_the_old_content_stands_until_the_new_is_whole(tmp_path, monkeypatch, durable):
    path, synced = tmp_path / ("x" * 255), []
    monkeypatch.setattr(os, "fsync", synced.append)
    write_private(path, "old")
    with replacing(path, durable=durable) as file:
        file.write(b"new")
        file.flush()
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert path.stat().st_mode & 0o077 == 0
    assert len(synced) == 2 * durable
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_not_private_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    with replacing(tmp_path / "file", private=False):
        pass
    assert (tmp_path / "file").stat().st_mode == (tmp_path / "usual").stat().st_mode
