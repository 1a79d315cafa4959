"""The ensemble on a real Triton server, with every published stage switched on."""

import json

import numpy as np
import pytest

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.process import claim_port
from skysweep.core.settings import load_settings
from skysweep.footage.video.reader import VideoFile
from skysweep.lab.loadtest.scoring import score
from skysweep.lab.simulate.weather import degrade
from skysweep.pipeline.analysis.models import open_ensemble
from skysweep.server.startup.stack import local_servers
from skysweep.vision.types import Weather
from tests.support import run


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    models = {"backend": "triton", "enhancement": "routed", "edge_filter": True}
    with local_servers(load_settings(data_dir=tmp_path_factory.mktemp("triton"), models=models)) as stack:
        stack.wait_until_ready()
        yield stack.settings


@pytest.mark.parametrize(
    ("condition", "previous", "route"),
    [(None, None, []), ("dark", Weather(1, 1, 0, 0), ["fog", "dark"]), ("snow", None, ["snow"])],
)
def test_triton_gives_what_this_process_does(settings, search, condition, previous, route):
    with VideoFile(search.videos[0]) as video:
        image = np.ascontiguousarray(list(video.frames())[15][1][100:613, 300:1001])
    if condition:
        image = degrade(image, condition, 0.6, np.random.default_rng(0))
    theirs, ours = (
        open_ensemble(each, 0).analyse(image, previous) for each in (settings, settings.with_local_models())
    )
    assert theirs.weather.conditions == route
    assert theirs.weather == pytest.approx(ours.weather, abs=0.02)
    assert len(ours.detections.scores) >= 2
    assert theirs.detections.scores[:2] == pytest.approx(ours.detections.scores[:2], abs=0.02)
    assert theirs.detections.boxes[:2] == pytest.approx(ours.detections.boxes[:2], abs=1)


def test_a_picture_that_a_stage_cannot_take_is_not_mistaken_for_a_failed_server(settings):
    with pytest.raises(InputError, match="stage failed"):
        open_ensemble(settings, 0).analyse(np.zeros((0, 0, 3), np.uint8))


def test_scan_uses_a_server_of_your_own(settings, search, tmp_path):
    reach = settings.models.model_dump(include={"triton_address", "triton_ca", "triton_certificate"})
    reach["triton_key"] = settings.models.triton_key.get_secret_value()
    (tmp_path / "fleet.yaml").write_text(json.dumps({"profile": "fleet", "models": reach}))
    assert (
        run("scan", search.videos[0], "--out", tmp_path, "--config", tmp_path / "fleet.yaml").returncode == 0
    )
    assert score(json.loads((tmp_path / "incidents.geojson").read_text()), search.people).found == 5


def test_an_unreachable_server_is_named():
    address = f"127.0.0.1:{claim_port()}"
    with pytest.raises(ServiceError, match=address):
        open_ensemble(load_settings(models={"backend": "triton", "triton_address": address}), 0)
