"""What release 0.2 stored. The fixtures are never written again: each new format adds its own.

The data folder holds a drawn flight that was analysed without its SRT as `alpha`, and sent with it as
`charlie` after the operation was closed.
"""

import json
import shutil
import tarfile
from importlib.resources import files
from pathlib import Path

from skysweep import Finder
from tests.support import run, wait_for
from tests.system.running import Running

FIXTURES = Path(__file__).parents[1] / "fixtures"
DETECTOR = {
    "format": 1,
    "classes": ["person"],
    "metres_per_pixel": 0.045,
    "enhancement": "none",
    "edge_filter": False,
    "calibration": [2.366, 0.352],
    "verification": [1.498, 0.431, 0.01],
}


def test_a_data_folder_opens_whole_and_goes_on(tmp_path):
    with tarfile.open(FIXTURES / "format-1-data-folder.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    token = (tmp_path / "data/token").read_text().strip()
    with Running("up", tmp_path) as up:
        assert (up.token, up.get("operation")["name"]) == (token, "North ridge")
        assert len(up.get("incidents")["features"]) == 15
        person = up.get("incidents/1")["properties"]
        assert (person["team"], person["notes"][0]["text"]) == ("Team 2", "Red jacket")
        assert all(up.http.get(f"/api/v1/incidents/1/{kind}").is_success for kind in ("picture", "frame"))
        assert "Day desk" in [each["name"] for each in up.get("tokens")]
        assert {each["id"]: each["state"] for each in up.get("drones")}["bravo"] == "paused"

        up.http.post("/api/v1/operation/reopen").raise_for_status()
        up.wait_until_ended("charlie")
        assert len(up.get("incidents?drone=charlie&alert=true")["features"]) == 2

        sent = run("import", tmp_path / "card", "--drone", "alpha", "--data-dir", up.data_dir)
        assert sent.returncode == 0, sent.stderr
        assert wait_for(lambda: up.get("incidents/1")["geometry"])
        assert up.get("incidents/1")["properties"]["team"] == "Team 2"


def test_a_model_folder_opens(search, tmp_path):
    shutil.copy(files("skysweep.vision.weights") / "detector.onnx", tmp_path)
    (tmp_path / "detector.json").write_text(json.dumps(DETECTOR))
    results = Finder(tmp_path).detect_video(search.videos[0])
    assert any(len(result.people) >= 3 for result in results)
