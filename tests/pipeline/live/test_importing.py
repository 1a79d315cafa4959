"""Cards that are imported into a running operation, once or again."""

import json
import shutil
from datetime import UTC, datetime
from operator import itemgetter

import pytest
from click.testing import CliRunner

from skysweep.cli import main
from skysweep.footage.transport.backends import open_log
from skysweep.lab.loadtest.scoring import read_truth, score
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.backlog import BacklogWorker
from tests.pipeline.rig import drain, ingesting
from tests.server.access.serving import served
from tests.support import run, write_counter_video


@pytest.fixture(scope="module")
def models(redis_settings):
    """How busy the machine is must not decide which frames are analysed."""
    steady = redis_settings.ingest.model_copy(update={"late_s": 600, "spare_looks": False})
    return Models(redis_settings.model_copy(update={"ingest": steady}), threads=1)


@pytest.fixture
def http(redis_settings, store):
    with served(redis_settings) as http:
        yield http


@pytest.fixture
def skysweep(redis_settings, http):
    def run(*arguments):
        words = [*arguments, "--data-dir", redis_settings.data_dir]
        return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).output

    return run


@pytest.fixture
def bare(search, tmp_path):
    """The flight without its SRT."""
    return shutil.copy(search.videos[0], tmp_path)


def alerts(found):
    return {each["id"]: each for each in found["features"] if each["properties"]["alert"]}


def test_a_card_that_comes_again_with_its_srt_is_located_and_keeps_its_verdicts(
    store, models, search, bare, http, skysweep
):
    skysweep("import", bare, "--drone", "east")
    before = alerts(drain(store, models))
    assert len(before) >= 4 and not any(each["geometry"] for each in before.values())
    confirmed, dismissed, *_ = before
    for number, edit in (
        (confirmed, {"action": "confirm"}),
        (dismissed, {"action": "dismiss", "reason": "animal"}),
    ):
        http.post(f"incidents/{number}/edits", json={**edit, "edit": 0}).raise_for_status()

    assert "Sent 1 of 1" in skysweep("import", search.videos[0], "--drone", "east")
    after = drain(store, models)
    assert all(each["geometry"] for each in after["features"])
    assert score(after, search.people)[:2] == (5, 0)
    statuses = {number: store.incident(number).status for number in before}
    assert statuses == dict.fromkeys(before, "new") | {confirmed: "confirmed", dismissed: "dismissed"}
    assert all(store.incident(number).alert for number in before)

    assert "already analysed" in skysweep("import", search.videos[0], "--drone", "east")
    assert "already analysed, with better telemetry" in skysweep("stream", bare, "--drone", "east")
    assert drain(store, models) == after


def test_a_file_with_a_hole_in_its_analysis_is_analysed_again(
    store, models, search, http, skysweep, monkeypatch
):
    skysweep("import", search.videos[0], "--drone", "east")
    with monkeypatch.context() as patch:
        patch.setattr(BacklogWorker, "step", lambda _: None)
        with ingesting(store, models, lambda chunk: chunk.start_s >= 2) as consumer:
            while not store.drone("east").ended:
                consumer.step(0.001)
    open_log(models.settings).purge()
    drain(store, models)
    assert {"lost", "not_analysed"} <= {each["name"] for each in http.get("status").json()["alarms"]}

    assert "Sent 1 of 1" in skysweep("import", search.videos[0], "--drone", "east")
    assert score(drain(store, models), search.people)[:2] == (5, 0)
    assert not {"lost", "not_analysed"} & {each["name"] for each in http.get("status").json()["alarms"]}
    assert store.drone("east").gap_s == 0


def test_an_edition_that_is_overtaken_in_the_backlog_adds_nobody(store, models, search, bare, skysweep):
    skysweep("import", bare, "--drone", "east")
    skysweep("import", search.videos[0], "--drone", "east")
    found = drain(store, models, deferred=lambda chunk: not chunk.poses)
    assert score(found, search.people)[:2] == (5, 0) and len(alerts(found)) == 5


def test_what_cannot_be_analysed_is_listed_in_the_terminal_status_and_report(
    store, models, tmp_path, http, skysweep
):
    whole = write_counter_video(tmp_path / "cut.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    for name in "DJI_0002.DNG", "IMG_7.HEIC", "<b>.JPG", "notes.txt":
        (tmp_path / name).write_bytes(b"not what it seems")
    printed = skysweep("import", tmp_path, "--drone", "east")
    drain(store, models)
    for text in printed, skysweep("status"), http.get("exports/report.html").text.replace("&lt;b&gt;", "<b>"):
        assert all(name in text for name in ("cut.mp4", "DJI_0002.DNG", "IMG_7.HEIC", "<b>.JPG"))
        assert "notes.txt" not in text


def test_a_clock_with_no_zone_is_read_in_the_operations(store, models, search, http, skysweep):
    http.patch("operation", json={"time_zone": "Pacific/Fiji"}).raise_for_status()
    skysweep("import", search.videos[0], "--drone", "east")
    first_seen = min(each["properties"]["first_seen"] for each in drain(store, models)["features"])
    on_its_clock = datetime(2026, 3, 14, 9, tzinfo=UTC).astimezone().replace(tzinfo=UTC)
    assert (on_its_clock - datetime.fromisoformat(first_seen)).total_seconds() == pytest.approx(
        12 * 3600, abs=6
    )


def test_scan_and_import_of_the_same_files_agree(store, models, search, skysweep, tmp_path):
    """One drone, since `scan` interleaves drones by the time of capture and `import` as their video comes."""
    assert run("scan", search.videos[0], "--out", tmp_path).returncode == 0
    scanned = json.loads((tmp_path / "incidents.geojson").read_text())["features"]
    skysweep("import", search.videos[0], "--drone", "east")
    imported = drain(store, models)["features"]

    def essence(features):
        names = (
            "id",
            "alert",
            "confidence",
            "error_m",
            "sightings",
            "misses",
            "first_seen",
            "last_seen",
            "best",
        )
        return [
            (each["geometry"], *map(each["properties"].get, names))
            for each in sorted(features, key=itemgetter("id"))
        ]

    assert essence(scanned) == essence(imported) != []


def test_scan_and_import_find_the_same_people_on_real_ground(store, models, shared_data, skysweep, tmp_path):
    assert run("scan", shared_data / "flights", "--out", tmp_path).returncode == 0
    for video in sorted((shared_data / "flights").glob("*.mp4")):
        skysweep("import", video, "--drone", video.stem)
    truth = read_truth(shared_data / "flights/truth.geojson")
    scanned = score(json.loads((tmp_path / "incidents.geojson").read_text()), *truth)
    imported = score(drain(store, models), *truth)
    assert imported.found == scanned.found
    assert abs(imported.false_alerts - scanned.false_alerts) <= 1
