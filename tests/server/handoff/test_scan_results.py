import json
import shutil

from lxml import etree

from skysweep.footage.video.files import decode_picture
from skysweep.pipeline.scan.results import Results
from skysweep.search.archives.archive import load_archive, write_archive
from skysweep.search.exports.formats import all_exports
from skysweep.search.store.operation import Operation
from tests.support import run


def test_a_scan_can_be_handed_over_and_reviewed(search, desk, tmp_path):
    video = shutil.copytree(search.videos[0].parent, tmp_path / "card") / search.videos[0].name
    out = tmp_path / "the results"
    result = run("scan", video, "--out", out, "--time-zone", "Pacific/Fiji", "--focal-35mm", 24)
    assert result.stdout.strip().endswith(f"skysweep review '{out}'"), result.stderr
    assert {each.name for each in out.iterdir()} == {*all_exports(), "pictures", "operation.skysweep"}
    features = json.loads((out / "incidents.geojson").read_text())["features"]
    alerts = [each for each in features if each["properties"]["alert"]]
    assert len(etree.parse(out / "incidents.gpx").findall("{*}wpt")) == len(alerts) >= 4
    assert all(text in (out / "report.html").read_text() for text in ("Pacific/Fiji", "data:image/png"))

    assert load_archive(desk.store, out / "operation.skysweep").name == "Scan of east.mp4"
    incident = f"/api/v1/incidents/{alerts[0]['id']}"
    assert decode_picture(desk.client.get(f"{incident}/frame").content, "frame").shape[1] > 600
    video.unlink()
    assert "moved or changed" in desk.client.get(f"{incident}/clip").json()["detail"]


def test_a_second_scan_spares_only_an_archive_that_was_reviewed(desk, redis_settings, tmp_path):
    (person,) = desk.find(1)

    def scan():
        Results(tmp_path).write(desk.store, Operation(), [])
        return sorted(tmp_path.glob("*.skysweep"))

    archive = tmp_path / "operation.skysweep"
    assert scan() == scan() == [archive]
    desk.edit(person, "confirm")
    write_archive(desk.store, archive)
    reviewed = archive.read_bytes()
    assert scan()[0].read_bytes() == reviewed != archive.read_bytes()


def test_an_unknown_zone_is_refused(tmp_path):
    result = run("scan", tmp_path, "--out", tmp_path, "--time-zone", "Mars")
    assert result.returncode == 1 and "'Mars' is not an IANA name" in result.stderr
