import pytest

from skysweep.core.process import claim_port
from skysweep.core.running import advertise
from tests.sources.logs import Tap
from tests.support import run


def test_a_file_is_sent_whole_with_the_optics_given(settings, search):
    options = "--drone", "a", "--speed", 0, "--mount-pitch-deg", -45, "--data-dir", settings.data_dir
    with advertise(settings):
        result = run("stream", search.videos[0], *options)
    assert (result.returncode, result.stderr) == (0, "")
    chunks = Tap(settings).chunks("a")
    assert [chunk.sequence for chunk in chunks] == list(range(len(chunks))) and chunks[-1].last
    assert sum(len(chunk.packets) for chunk in chunks) == 30
    assert chunks[0].poses and chunks[0].recording.optics.mount_pitch_deg == -45


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["up", "--terrain", "absent.tif"], "absent.tif"),
        (["drones", "list"], "not running"),
        (["stream", "http://a:secret@camera/list.m3u8", "--drone", "a"], "starts with one of"),
        (["stream", "udp://:5600", "--drone", "a"], "not running"),
    ],
)
def test_a_mistake_ends_in_one_clear_line(tmp_path, arguments, cause):
    port = ["--port", claim_port()] if arguments[0] == "up" else []
    result = run(*arguments, *port, "--data-dir", tmp_path)
    assert result.returncode == 1 and cause in result.stderr.splitlines()[-1]
    assert "secret" not in result.stderr and "Traceback" not in result.stderr
