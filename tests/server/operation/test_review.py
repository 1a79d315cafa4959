import json
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import httpx
import numpy as np
import pytest

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.process import claim_port
from skysweep.footage.video.files import encode_jpeg
from skysweep.pipeline.scan.results import Results
from skysweep.search.archives.archive import write_archive
from skysweep.search.store.operation import Operation
from skysweep.server.reviewing import reviewing
from tests.search.tracking.world import Pass, merge_all
from tests.support import SKYSWEEP, wait_for


@pytest.fixture
def result(store, settings, tmp_path):
    (folder := tmp_path / "result").mkdir()
    merge_all(store, Pass("alpha").looks([(0, 0), (5, 5)]))
    write_archive(store, folder / "operation.skysweep")
    return folder


@contextmanager
def signed_in(link):
    with httpx.Client(trust_env=False, headers={"Sec-Fetch-Site": "same-origin"}) as http:
        http.base_url = http.get(link).url.join("/api/v1")
        yield http


@contextmanager
def review(settings, path):
    settings = settings.model_copy(update={"port": claim_port()})
    with reviewing(settings, path, "Day desk") as (_, link), signed_in(link) as http:
        yield http


def confirm(http):
    http.post("incidents/1/edits", json={"action": "confirm", "edit": 0}).raise_for_status()


def first(http):
    return http.get("incidents/1").json()["properties"]


def test_verdicts_are_kept_in_the_file_and_looking_changes_nothing(settings, result):
    file = result / "operation.skysweep"
    with review(settings, result) as http:
        confirm(http)
        assert [drone["state"] for drone in http.get("drones").json()] == ["ended"]
        assert http.post("operation/new", json={"name": "a"}).status_code == 403
        with pytest.raises(ServiceError, match="already running"), review(settings, file):
            pass
    saved = file.read_bytes()
    with review(settings, file) as http:
        assert (first(http)["status"], first(http)["history"][-1]["by"]) == ("confirmed", "Day desk")
    assert [each.read_bytes() for each in result.iterdir()] == [saved]


def test_verdicts_outlive_a_killed_review(settings, result):
    command = [*SKYSWEEP, "review", result, "--port", str(claim_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with signed_in(process.stdout.readline().split()[-1]) as http:
                confirm(http)
        finally:
            process.kill()
    with review(settings, result) as http:
        assert first(http)["status"] == "confirmed"


def test_a_file_that_was_replaced_meanwhile_is_not_overwritten(store, settings, result):
    with review(settings, result) as http:
        confirm(http)
        write_archive(store, file := result / "operation.skysweep")
        newer = file.read_bytes()
    assert file.read_bytes() == newer
    with review(settings, *result.glob("operation-reviewed-*")) as http:
        assert first(http)["status"] == "confirmed"


def test_something_else_is_refused_and_nothing_is_left(settings, tmp_path):
    with pytest.raises(InputError, match="a folder that `scan` wrote"), review(settings, settings.data_dir):
        pass
    (other := settings.data_dir / "notes.txt").write_text("notes")
    with pytest.raises(InputError, match="not a Skysweep archive"), review(settings, other):
        pass
    assert list(settings.data_dir.iterdir()) == [other]


def test_a_scans_files_follow_the_verdicts_during_and_after_the_review(store, settings, tmp_path):
    (folder := tmp_path / "scanned").mkdir()
    crop = encode_jpeg(np.zeros((48, 48, 3), np.uint8))
    for look in Pass("alpha").looks([(0, 0), (5, 5)]):
        merge_all(store, [replace(look, sightings=[replace(each, picture=crop) for each in look.sightings])])
    Results(folder).write(store, Operation(), [])
    with review(settings, folder) as http:
        confirm(http)
        wait_for(lambda: "1 PERSON" in (folder / "incidents.gpx").read_text(), 30)
        dismissal = {"action": "dismiss", "reason": "animal", "edit": 0}
        http.post("incidents/2/edits", json=dismissal).raise_for_status()
    assert all("UNCHECKED" not in (folder / f"incidents.{kind}").read_text() for kind in ("gpx", "kml"))
    assert all(
        "Dismissed: animal" in (folder / name).read_text() for name in ("incidents.csv", "report.html")
    )
    shown = [
        each["properties"] for each in json.loads((folder / "incidents.geojson").read_text())["features"]
    ]
    assert {each["status"] for each in shown} == {"confirmed", "dismissed"}
    assert all((folder / each["picture"]).is_file() for each in shown)
