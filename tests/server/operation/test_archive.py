import io
import json
import threading
import zipfile

import msgpack
import pytest
from hypothesis import HealthCheck, given, strategies
from hypothesis import settings as trials

from skysweep.core.errors import ConflictError, InputError
from skysweep.search.archives import archive
from skysweep.search.archives.archive import load_archive, pack_archive, read_parts, write_archive
from skysweep.search.store import keys
from skysweep.sources.registry import Registry, Source
from tests.search.tracking.world import Pass, merge_all
from tests.server.access.serving import add_token
from tests.support import TOKEN


def contents(store):
    redis = store.redis
    readers = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"zset": lambda key: redis.zrange(key, 0, -1, withscores=True),
        b"stream": redis.xrange,
    }
    return {key: readers[redis.type(key)](key) for key in store.contents.names()}


def packed(store):
    pack_archive(store, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def whole(store):
    """An archive, and an empty Redis."""
    merge_all(store, Pass("alpha", seconds=3).looks([(0, 0)]))
    content = packed(store)
    store.redis.flushall()
    return content


def test_every_kind_of_key_comes_back_and_no_secret_goes_in(store, settings, tmp_path):
    redis = store.redis
    merge_all(store, Pass("alpha").looks([(0, 0), (5, 5)]))
    redis.rpush("skysweep:a-list", *range(600))
    redis.zadd("skysweep:a-zset", {f"m{n}": n / 7 for n in range(300)} | {"last": float("inf")})
    redis.xadd("skysweep:a-stream", {"bytes": b"\xff\0"})
    redis.set("skysweep:brief", "", ex=1000)
    redis.hset("skysweep:footage", mapping={n: bytes([n]) * 1000 for n in range(40)})
    redis.set("another-program", "its data")
    Registry(store).add(source := Source(id="cam", video="rtsp://admin:cam-password@127.0.0.1/"))
    secrets = [
        TOKEN,
        add_token(store, settings, "viewer"),
        "viewer desk",
        source.key,
        "cam-password",
        "its data",
    ]
    before = contents(store)
    write_archive(store, file := tmp_path / "a.skysweep")
    assert file.stat().st_mode & 0o077 == 0
    with zipfile.ZipFile(file) as opened:
        text = b"".join(map(opened.read, opened.namelist()))
    assert not [secret for secret in secrets if secret.encode() in text]
    with pytest.raises(ConflictError, match="not empty"):
        load_archive(store, file)
    redis.flushall()
    assert load_archive(store, file).state == "closed"
    assert contents(store) == before
    assert 0 < redis.ttl("skysweep:brief") <= 1000


def test_an_archive_of_a_live_search_is_of_one_moment(store):
    stop = threading.Event()

    def write():
        while not stop.is_set():
            store.redis.pipeline().incr("skysweep:a").incr("skysweep:z").execute()

    store.redis.mset({f"skysweep:{name}": 0 for name in "az"} | {f"skysweep:m{n}": "" for n in range(50)})
    (writer := threading.Thread(target=write)).start()
    try:
        copies = [{p.key: p.items for p in read_parts(io.BytesIO(packed(store)))} for _ in range(30)]
    finally:
        stop.set()
        writer.join()
    assert all(copy[b"skysweep:a"] == copy[b"skysweep:z"] for copy in copies)


def test_a_failed_write_leaves_the_earlier_file(store, settings, tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    (file := folder / "a.skysweep").write_bytes(b"earlier")
    monkeypatch.setattr(archive, "pack_archive", lambda _, file: file.write(b"half"))
    with pytest.raises(InputError):
        write_archive(store, file)
    assert [each.read_bytes() for each in folder.iterdir()] == [b"earlier"]


@pytest.mark.parametrize(
    ("manifest", "record", "cause"),
    [
        ({"version": 2, "store_version": 1, "operation": "changed"}, None, "format version 2.1"),
        ({"store_version": 99}, None, "format version 1.99"),
        ({"parts": 99}, None, "of its 99 parts"),
        ({}, [b"skysweep:server:tokens", "hash", [b"a", b"b"], -1], "no part of an operation"),
        ({}, [b"skysweep:sources", "hash", [b"a", b"b"], -1], "no part of an operation"),
        ({}, [b"another-program", "string", [b"a"], -1], "no part of an operation"),
        ({}, [keys.INCIDENTS.encode(), "hash", [b"9", b"{}"], -1], "damaged"),
        ({}, [keys.GEO.encode(), "list", [b"a"], -1], "damaged"),
        ({}, [b"skysweep:a", "module", [b"a"], -1], "damaged"),
        ({}, [b"skysweep:a", "set", [{"a": 1}], -1], "damaged"),
        ({}, "text", "damaged"),
    ],
)
def test_a_bad_archive_changes_nothing(store, whole, manifest, record, cause):
    with zipfile.ZipFile(io.BytesIO(whole)) as good, zipfile.ZipFile(file := io.BytesIO(), "w") as bad:
        fields = json.loads(good.read("manifest.json"))
        bad.writestr(
            "manifest.json", json.dumps({**fields, "parts": fields["parts"] + bool(record), **manifest})
        )
        bad.writestr("records.msgpack", good.read("records.msgpack"))
        bad.writestr("footage.msgpack", msgpack.packb(record) if record else b"")
    with pytest.raises(InputError, match=cause):
        load_archive(store, file)
    assert not store.redis.keys()


@trials(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(strategies.floats(0, 1, exclude_max=True), strategies.integers(0, 255), strategies.booleans())
def test_damage_is_refused_or_harmless(store, whole, share, byte, cut):
    store.redis.flushall()
    load_archive(store, io.BytesIO(whole))
    expected = contents(store)
    store.redis.flushall()
    at = int(share * len(whole))
    try:
        load_archive(store, io.BytesIO(whole[:at] + (b"" if cut else bytes([byte]) + whole[at + 1 :])))
    except InputError:
        assert not store.redis.keys()
    else:
        assert contents(store) == expected
