"""The package as users get it: no checkout, no extras, no torch."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from skysweep.loadtest.scoring import score
from skysweep.simulate.fleet import FLIGHTS, demo_scene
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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_scan_and_demo_run(tmp_path, search, source):
    package = build_wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", package)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))
    program = [tmp_path / "venv/bin/skysweep"]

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
