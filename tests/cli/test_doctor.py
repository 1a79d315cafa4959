"""`doctor` says that all is well only if a person in a video would reach the map."""

import sys

import av
import pytest
from click.testing import CliRunner

from skysweep.cli import doctor
from skysweep.core.settings import load_settings
from skysweep.geo.earth import offset_to_position
from skysweep.lab.doctor import self_test
from skysweep.lab.simulate.scene import Scene
from tests.support import run


@pytest.fixture
def clip_check(tmp_path, redis_settings):
    """Runs `doctor`, and gives its status and its line on the clip. `redis_settings` has fetched Redis."""

    def check():
        arguments = ["--data-dir", str(tmp_path)]
        result = CliRunner().invoke(doctor.command, arguments, catch_exceptions=False)
        lines = [" ".join(line.split()) for line in result.output.splitlines()]
        assert any(line.startswith("ok Redis") for line in lines), "the later checks must still run"
        (line,) = [line for line in lines if "Test clip" in line]
        return result.exit_code, line

    return check


def test_a_sound_install_finds_the_person(clip_check):
    status, line = clip_check()
    assert status == 0
    assert line.startswith("ok Test clip: it finds the drawn person, 0.")


def test_it_fails_when_video_cannot_be_opened(clip_check, monkeypatch):
    real_open = av.open

    def open_only_to_write(file, mode="r", **options):
        if mode == "r":
            raise TypeError("open() got an unexpected\nkeyword argument")
        return real_open(file, mode, **options)

    monkeypatch.setattr(av, "open", open_only_to_write)
    status, line = clip_check()
    assert status == 1
    assert line.startswith("FAILED Test clip: TypeError: open() got an unexpected keyword argument (at ")


def test_it_fails_when_nobody_is_found(clip_check, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_SEARCH__MIN_SCORE", "0.9999")
    assert clip_check() == (1, "FAILED Test clip: nobody was found in a clip that shows one person")


def test_it_fails_when_the_person_gets_no_position(clip_check, monkeypatch):
    real_write = self_test.write_flight

    def write_without_telemetry(*arguments):
        video = real_write(*arguments)
        video.with_suffix(".SRT").unlink()
        return video

    monkeypatch.setattr(self_test, "write_flight", write_without_telemetry)
    status, line = clip_check()
    assert status == 1
    assert line.startswith("FAILED Test clip: the person was given no position")


def test_it_fails_when_the_person_is_put_in_the_wrong_place(clip_check, monkeypatch):
    mirrored = property(lambda scene: [offset_to_position(scene.centre, 3, -4)])
    monkeypatch.setattr(Scene, "positions", mirrored)
    assert clip_check() == (1, "FAILED Test clip: the nearest sighting is 8 m from where the person stands")


def test_a_library_that_cannot_be_loaded_gets_one_line():
    code = "import sys; sys.modules['av'] = None; from skysweep.cli import main; main()"
    result = run("doctor", program=[sys.executable, "-c", code])
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "a library cannot be loaded (import of av" in result.stderr


def test_the_users_own_terrain_and_models_play_no_part(tmp_path):
    settings = load_settings(terrain={"files": [tmp_path / "far.tif"]}, models={"folder": tmp_path})
    assert self_test.find_drawn_person(settings).startswith("the shipped models find the drawn person")
