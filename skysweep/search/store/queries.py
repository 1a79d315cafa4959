"""The indexes that answer queries for incidents, and the lists that cursors point into."""

import time
from collections.abc import Sequence
from hashlib import sha256

import numpy as np

from skysweep.geo.earth import Position
from skysweep.search.store import keys
from skysweep.search.store.incidents import index_point
from skysweep.search.store.section import StoreSection

CURSOR_LIFE_S = 600
MAX_SNAPSHOTS = 64


class QueryStore(StoreSection):
    def features(self, ids: Sequence[int]) -> list[bytes | None]:
        """Each incident's GeoJSON text, or None where it no longer exists."""
        return self._call("HMGET", keys.FEATURES, *ids) if ids else []

    def all_by_rank(self) -> list[int]:
        return list(map(int, self._call("ZRANGE", keys.RANKS, 0, -1)))

    def by_rank(self, ids: Sequence[int]) -> list[int]:
        ranks = self._call("ZMSCORE", keys.RANKS, *ids) if ids else []
        return [id for _, id in sorted(pair for pair in zip(ranks, ids, strict=True) if pair[0] is not None)]

    def near(self, centre: Position, radius_m: float) -> list[int]:
        """The ids of all markers in the circle, and perhaps of some just outside it."""
        reach_m = radius_m * 1.01 + 1  # Redis takes the Earth for a sphere, and keeps positions to 0.6 m.
        circle = "FROMLONLAT", *index_point(centre), "BYRADIUS", reach_m, "m"
        return list(map(int, self._call("GEOSEARCH", keys.PLACES, *circle)))

    def save_snapshot(self, query: str, ids: list[int]) -> str:
        """Keep a query and its candidates for a while, and return the name to load them by."""
        packed = np.array(ids, "<u8").tobytes()
        snapshot = sha256(query.encode() + packed).hexdigest()[:24]
        key = self._key(snapshot)
        with self._redis.pipeline() as batch:
            batch.hset(key, mapping={"query": query, "ids": packed})
            batch.expire(key, CURSOR_LIFE_S)
            batch.zadd(keys.PAGES, {key: time.time()})
            batch.expire(keys.PAGES, CURSOR_LIFE_S)
            batch.zrange(keys.PAGES, 0, -MAX_SNAPSHOTS - 1)
            batch.zremrangebyrank(keys.PAGES, 0, -MAX_SNAPSHOTS - 1)
            if oldest := batch.execute()[-2]:
                self._redis.delete(*oldest)
        return snapshot

    def load_snapshot(self, snapshot: str) -> tuple[bytes, list[int]] | None:
        query, packed = self._call("HMGET", self._key(snapshot), "query", "ids")
        return None if query is None else (query, np.frombuffer(packed, "<u8").tolist())

    def _key(self, snapshot: str) -> str:
        """Another operation reuses the same incident ids, so its cursors must not fit."""
        return keys.page((self._field(keys.OPERATION, "id") or b"").decode(), snapshot)
