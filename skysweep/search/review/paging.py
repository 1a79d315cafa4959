"""Answers a query from the store's indexes, a page at a time.

Ranks change from second to second, so a cursor cannot be a place in the ranking. It points into the list of
candidates as it was at the first page.
"""

import math
import time
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from skysweep.core.errors import ConflictError
from skysweep.geo.earth import MAX_LATITUDE_DEG, Position
from skysweep.search.review.query import FeatureFilter, Query, Region, circle, feature_distances_m
from skysweep.search.store import keys
from skysweep.search.store.store import Store, index_point

CURSOR_LIFE_S = 600
MAX_SNAPSHOTS = 64

_BATCH = 2000
"""Features fetched at once, so that Redis is never kept from merging for long."""

_INDEXED_M = 200_000.0
_NEAREST_RADII_M = 100.0, 500.0, 2500.0, 20_000.0, _INDEXED_M, math.inf


class Page(NamedTuple):
    features: list[bytes]
    next: str | None


def find(store: Store, asked: Query) -> Page:
    redis = store.redis
    snapshot, _, offset = (asked.cursor or "-0").partition("-")
    query, ids = _recall(redis, snapshot) if snapshot else (asked, None)
    conditions = FeatureFilter(query)
    if ids is None and query.centre and query.nearest:
        ids = _nearest(store, query, conditions, query.centre)[: query.nearest]
    elif ids is None:
        ids = _candidates(store, query, conditions.areas)
    features: list[bytes] = []
    for index, feature in _matches(redis, conditions, ids, int(offset), min(asked.limit + 1, _BATCH)):
        if len(features) == asked.limit:
            return Page(features, f"{snapshot or _remember(redis, query, ids)}-{index}")
        features.append(feature)
    return Page(features, None)


def _matches(
    redis: Any, conditions: FeatureFilter, ids: list[int], start: int, batch: int
) -> Iterator[tuple[int, bytes]]:
    """Features that pass, each with its index in `ids`."""
    while some := ids[start : start + batch]:
        found = {index: each for index, each in enumerate(redis.hmget(keys.FEATURES, some), start) if each}
        yield from (
            pair
            for pair, passed in zip(found.items(), conditions.passes(list(found.values())), strict=True)
            if passed
        )
        start, batch = start + batch, _BATCH


def _candidates(store: Store, query: Query, areas: list[Region]) -> list[int]:
    """By rank, from the narrowest index that holds every answer."""
    area = min(areas, key=lambda each: each.radius_m, default=None)
    if area and area.radius_m <= _INDEXED_M and abs(area.centre.latitude) <= MAX_LATITUDE_DEG:
        # Redis takes the Earth for a sphere, and keeps positions to 0.6 m.
        reach_m = area.radius_m * 1.01 + 1
        longitude, latitude = index_point(area.centre)
        ids = store.redis.geosearch(
            keys.PLACES, longitude=longitude, latitude=latitude, radius=reach_m, unit="m"
        )
    elif query.status and "new" not in query.status:
        ids = store.reviewed_ids()
    else:
        return store.alert_ids() if query.alert else list(map(int, store.redis.zrange(keys.RANKS, 0, -1)))
    ranks = store.redis.zmscore(keys.RANKS, ids) if ids else []
    return [
        int(each) for _, each in sorted(pair for pair in zip(ranks, ids, strict=True) if pair[0] is not None)
    ]


def _nearest(store: Store, query: Query, conditions: FeatureFilter, centre: Position) -> list[int]:
    """Nearest first, from circles that widen until one holds enough."""
    for radius_m in _NEAREST_RADII_M:
        ids = _candidates(store, query, [*conditions.areas, circle(centre, radius_m)])
        found = dict(_matches(store.redis, conditions, ids, 0, _BATCH))
        distances_m = zip(feature_distances_m(centre, list(found.values())), found, strict=True)
        within = sorted(
            (distance_m, ids[index]) for distance_m, index in distances_m if distance_m <= radius_m
        )
        if len(within) >= (query.nearest or 0):
            break
    return [each for _, each in within]


def _key(redis: Any, snapshot: str) -> str:
    """Another operation has the same ids, so its cursors must not fit."""
    return keys.page(f"{(redis.hget(keys.OPERATION, 'id') or b'').decode()}:{snapshot}")


def _remember(redis: Any, query: Query, ids: list[int]) -> str:
    asked, packed = query.model_dump_json(exclude={"limit"}), np.array(ids, "<u8").tobytes()
    snapshot = sha256(asked.encode() + packed).hexdigest()[:24]
    key = _key(redis, snapshot)
    with redis.pipeline() as pipe:
        pipe.hset(key, mapping={"query": asked, "ids": packed}).expire(key, CURSOR_LIFE_S)
        pipe.zadd(keys.PAGES, {key: time.time()}).expire(keys.PAGES, CURSOR_LIFE_S)
        pipe.zrange(keys.PAGES, 0, -MAX_SNAPSHOTS - 1).zremrangebyrank(keys.PAGES, 0, -MAX_SNAPSHOTS - 1)
        if oldest := pipe.execute()[-2]:
            redis.delete(*oldest)
    return snapshot


def _recall(redis: Any, snapshot: str) -> tuple[Query, list[int]]:
    asked, packed = redis.hmget(_key(redis, snapshot), ["query", "ids"])
    if asked is None:
        raise ConflictError("that cursor has expired: ask for the first page again")
    return Query.model_validate_json(asked), np.frombuffer(packed, "<u8").tolist()
