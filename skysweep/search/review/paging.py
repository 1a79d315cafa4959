"""Answers a query from the store's indexes, a page at a time.

Ranks change from second to second, so a cursor cannot be a place in the ranking. It points into the list of
candidates as it was at the first page.
"""

import math
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from skysweep.core.errors import ConflictError
from skysweep.geo.earth import MAX_LATITUDE_DEG, Position
from skysweep.search.review.query import FeatureFilter, Query, Region, circle, feature_distances_m
from skysweep.search.store.store import Store

_BATCH = 2000
"""Only so many features are fetched at once, so that Redis is never kept from merging for long."""

_INDEXED_M = 200_000.0
_NEAREST_RADII_M = 100.0, 500.0, 2500.0, 20_000.0, _INDEXED_M, math.inf


class Page(NamedTuple):
    features: list[bytes]
    next: str | None


def find(store: Store, asked: Query) -> Page:
    snapshot, _, offset = (asked.cursor or "-0").partition("-")
    query, ids = _recall(store, snapshot) if snapshot else (asked, None)
    conditions = FeatureFilter(query)
    if ids is None and query.centre and query.nearest:
        ids = _nearest(store, query, conditions, query.centre)[: query.nearest]
    elif ids is None:
        ids = _candidates(store, query, conditions.areas)
    features: list[bytes] = []
    for index, feature in _matches(store, conditions, ids, int(offset), min(asked.limit + 1, _BATCH)):
        if len(features) == asked.limit:
            snapshot = snapshot or store.queries.save_snapshot(query.model_dump_json(exclude={"limit"}), ids)
            return Page(features, f"{snapshot}-{index}")
        features.append(feature)
    return Page(features, None)


def _matches(
    store: Store, conditions: FeatureFilter, ids: list[int], start: int, batch: int
) -> Iterator[tuple[int, bytes]]:
    """Yield the features that pass, each with its index in `ids`."""
    while some := ids[start : start + batch]:
        found = {index: each for index, each in enumerate(store.queries.features(some), start) if each}
        yield from compress(found.items(), conditions.passes(list(found.values())))
        start, batch = start + batch, _BATCH


def _candidates(store: Store, query: Query, areas: list[Region]) -> list[int]:
    """List ids by rank, from the narrowest index that holds every answer."""
    area = min(areas, key=lambda each: each.radius_m, default=None)
    if area and area.radius_m <= _INDEXED_M and abs(area.centre.latitude) <= MAX_LATITUDE_DEG:
        return store.queries.by_rank(store.queries.near(area.centre, area.radius_m))
    if query.status and "new" not in query.status:
        return store.queries.by_rank(store.reviewed_ids())
    return store.alert_ids() if query.alert else store.queries.all_by_rank()


def _nearest(store: Store, query: Query, conditions: FeatureFilter, centre: Position) -> list[int]:
    """List ids by distance, from circles that widen until one holds enough."""
    for radius_m in _NEAREST_RADII_M:
        ids = _candidates(store, query, [*conditions.areas, circle(centre, radius_m)])
        found = dict(_matches(store, conditions, ids, 0, _BATCH))
        distances_m = zip(feature_distances_m(centre, list(found.values())), found, strict=True)
        within = sorted(
            (distance_m, ids[index]) for distance_m, index in distances_m if distance_m <= radius_m
        )
        if len(within) >= (query.nearest or 0):
            break
    return [each for _, each in within]


def _recall(store: Store, snapshot: str) -> tuple[Query, list[int]]:
    if (kept := store.queries.load_snapshot(snapshot)) is None:
        raise ConflictError("that cursor has expired: ask for the first page again")
    return Query.model_validate_json(kept[0]), kept[1]
