"""The package as users get it: no checkout, no extras, no torch, and the newest that its bounds allow."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from skysweep.lab.loadtest.scoring import read_truth, score
from skysweep.lab.simulate.fleet import FLIGHTS, demo_scene
from tests.support import run
from tests.system.running import Running

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.install


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def build_wheel(folder):
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    uv("build", "--out-dir", folder, folder / "clone")
    (wheel,) = folder.glob("*.whl")
    files = zipfile.ZipFile(wheel).infolist()
    assert sum(file.file_size for file in files if "/weights/" in file.filename) < 20e6
    assert {"skysweep/triton_models/skysweep/config.pbtxt", "skysweep/infra/pom.xml"} <= {
        f.filename for f in files
    }
    return wheel


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    package = build_wheel(folder) if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    uv("venv", "--python", sys.executable, folder / "venv")
    # Without --upgrade, uv may go by a list of versions that it cached before the newest came out.
    uv("pip", "install", "--upgrade", "--python", folder / "venv", package)
    assert not list(folder.glob("venv/lib/*/site-packages/torch"))
    return [folder / "venv/bin/skysweep"]


def test_scan_finds_the_people_in_a_real_park(program, shared_data, tmp_path):
    scan = run("scan", shared_data / "flights", "--out", "out", program=program, cwd=tmp_path)
    assert scan.returncode == 0, scan.stderr
    people, hard = read_truth(shared_data / "flights/truth.geojson")
    assert len(people) == 20
    assert score(json.loads((tmp_path / "out/incidents.geojson").read_text()), people, hard).found >= 19


def test_doctor_scan_and_demo_run(program, search, tmp_path):
    doctor = run("doctor", "--data-dir", tmp_path, program=program)
    assert "ok        Test clip" in doctor.stdout, doctor.stdout + doctor.stderr

    scan = run("scan", *search.videos, "--out", "out", program=program, cwd=tmp_path)
    assert scan.returncode == 0, scan.stderr
    assert score(json.loads((tmp_path / "out/incidents.geojson").read_text()), search.people).found == 5
    assert (
        "needs its extra" in run("up", "--profile", "fleet", "--data-dir", tmp_path, program=program).stderr
    )

    with Running("demo", tmp_path, program=program) as demo:
        demo.wait_until_ended(*FLIGHTS)
        incidents = demo.get("incidents")
        assert demo.interrupt() == 0
    result = score(incidents, demo_scene().positions)
    assert result.found >= 11
    assert result.false_alerts <= 1
    assert all(each["properties"]["simulated"] for each in incidents["features"])
    assert list(demo.data_dir.iterdir()) == []
