import io
import json

import msgspec
import pytest

from skysweep.core.errors import ServiceError
from skysweep.pipeline.live.reorder import Cursor, Hole
from skysweep.search.archives import archive
from skysweep.search.incidents.run import Run
from skysweep.search.review.actions import Move
from skysweep.search.review.editor import edit_incident
from skysweep.search.store import keys, migrations
from skysweep.search.store.backlog import Segment
from skysweep.search.store.migrations import MIGRATIONS, STORE_VERSION
from tests.search.tracking.world import Pass, merge_all


def version(store):
    return int(store.redis.get(keys.FORMAT))


def properties(store):
    return json.loads(store.queries.features([1])[0])["properties"]


@pytest.fixture
def other_positions(store):
    """Leaves a store of format 1, whose one feature lacks these."""
    merge_all(store, Pass("alpha", seconds=3).looks([(0, 0)]))
    latitude, longitude = store.incident(1).position
    edit_incident(
        store, "desk", 1, Move(action="move", edit=0, latitude=latitude + 4e-4, longitude=longitude)
    )
    feature = json.loads(store.queries.features([1])[0])
    removed = feature["properties"].pop("other_positions")
    store.redis.hset(keys.FEATURES, 1, json.dumps(feature))
    store.redis.set(keys.FORMAT, 1)
    return removed


def test_the_steps_are_numbered_without_a_gap():
    assert list(MIGRATIONS) == list(range(2, STORE_VERSION + 1))


def test_stored_features_gain_the_other_positions(store, other_positions):
    store.migrate()
    assert properties(store)["other_positions"] == other_positions != []
    assert version(store) == STORE_VERSION


def test_an_older_archive_is_migrated_when_it_is_restored(store, other_positions, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "STORE_VERSION", 1)
        archive.pack_archive(store, file := io.BytesIO())
    store.clear()
    archive.load_archive(store, file)
    assert (properties(store)["other_positions"], version(store)) == (other_positions, STORE_VERSION)


def test_each_step_runs_once_and_a_failed_one_again(store, monkeypatch):
    ran = []

    def fails_at_first(_):
        ran.append(3)
        if ran.count(3) == 1:
            raise OSError

    monkeypatch.setattr(migrations, "MIGRATIONS", {2: lambda _: ran.append(2), 3: fails_at_first})
    monkeypatch.setattr(migrations, "STORE_VERSION", 3)
    store.migrate()
    assert (ran, version(store)) == ([], 3)
    store.redis.set(keys.FORMAT, 1)
    with pytest.raises(OSError):
        store.migrate()
    store.migrate()
    store.migrate()
    assert (ran, version(store)) == ([2, 3, 3], 3)


def test_a_store_from_a_later_release_is_refused(store):
    store.migrate()
    store.redis.incr(keys.FORMAT)
    with pytest.raises(ServiceError, match="upgrade Skysweep"):
        store.migrate()
    assert version(store) == STORE_VERSION + 1


@pytest.mark.parametrize("record", [Run, Segment, Cursor, Hole])
def test_a_session_keeps_the_name_that_it_has_in_format_1(record):
    assert {each.name: each.encode_name for each in msgspec.structs.fields(record)}["session"] == "lane"
