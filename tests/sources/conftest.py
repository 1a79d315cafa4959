import pytest

from skysweep.core.settings import load_settings
from skysweep.core.settings.sources import SourceSettings
from tests.sources.aircraft import Camera, read_clip
from tests.sources.logs import free_ports
from tests.support import write_counter_video

RATE = 10


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """For each codec, a second of counter video with B-frames, in a small size and a large."""
    folder = tmp_path_factory.mktemp("clips")
    encoders = {
        "h264": {"codec": "libx264", "bf": 2, "b_strategy": 0},
        "hevc": {"codec": "libx265", "x265-params": "log-level=none:bframes=2:b-adapt=0:scenecut=0"},
    }
    return {
        codec: [
            read_clip(
                write_counter_video(folder / f"{codec}{size[0]}.ts", 1, RATE, size=size, **options), RATE
            )
            for size in [(160, 96), (320, 192)]
        ]
        for codec, options in encoders.items()
    }


@pytest.fixture(scope="session")
def camera(tmp_path_factory):
    camera = Camera(tmp_path_factory.mktemp("camera"), load_settings().cache_dir)
    camera.server.start()
    try:
        camera.server.wait_until_ready()
        yield camera
    finally:
        camera.server.stop()


@pytest.fixture
def settings(redis_settings, store, tmp_path):
    """An empty operation on a bare Redis, with free ports for its sources."""
    return redis_settings.model_copy(update={"data_dir": tmp_path, "sources": SourceSettings(**free_ports())})
