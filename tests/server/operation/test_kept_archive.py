"""An archive of a simulated flight. It is never written again: each new format adds its own."""

import io
from pathlib import Path

import av
import pytest

KEPT = Path(__file__).parents[2] / "fixtures/format-1.skysweep"


def test_an_archive_of_format_1_opens_whole(http):
    def get(route, **query):
        return http.get(route, params=query or None).raise_for_status()

    restored = http.put("operation/archive", content=KEPT.read_bytes()).raise_for_status().json()
    assert (restored["name"], restored["time_zone"]) == ("Simulated meadow", "Europe/Zagreb")
    assert len(get("incidents").json()["features"]) == 11
    (near,) = get("incidents", latitude=43.500037, longitude=16.399952, radius_m=3).json()["features"]
    person = get(f"incidents/{near['properties']['id']}").json()["properties"]
    assert (person["id"], person["status"], person["team"]) == (1, "assigned", "Team 2")
    assert (near["properties"]["urgent"], near["properties"]["second_opinion"]) == (False, None)
    assert near["properties"]["action"] == person["action"] == "unknown"
    assert [(note["by"], note["text"]) for note in person["notes"]] == [("Day desk", "Waving, by the path")]
    assert {"confirm", "assign"} <= {each["action"] for each in person["history"]}
    for route in "picture", "frame", "clip":
        with av.open(io.BytesIO(get(f"incidents/1/{route}").content)) as media:
            assert len(list(media.decode(video=0))) >= (10 if route == "clip" else 1)
    assert get("coverage").json()["searched_ha"] == pytest.approx(0.13, abs=0.01)
    (area,) = [each["properties"] for each in get("areas").json()["features"]]
    assert (area["name"], area["covered_share"]) == ("Meadow", pytest.approx(0.295, abs=0.02))
    assert [(each["id"], each["frames_analysed"]) for each in get("drones").json()] == [("alpha", 4)]
    assert "Team 2" in get("exports/report.html").text

    http.post("operation/reopen")
    undone = http.post("incidents/1/edits", json={"action": "undo", "edit": person["edit"]})
    assert undone.raise_for_status().json()["properties"]["edit"] == person["edit"] + 1
    assert http.post("incidents", json={"latitude": 43.5, "longitude": 16.4}).json()["properties"]["id"] == 12
