"""The operation's search areas."""

from functools import lru_cache
from typing import Any, Literal

import shapely
from pydantic import BaseModel, Field
from redis.client import Pipeline
from shapely import MultiPolygon
from shapely.geometry import mapping
from shapely.geometry import shape as to_shape

from skysweep.core.errors import ConflictError, MissingError
from skysweep.search.coverage.gaps import area_ha, covered_share, find_gaps
from skysweep.search.coverage.outlines import MAX_AREAS, tidy
from skysweep.search.coverage.raster import stored_tiles
from skysweep.search.geoxml import legible
from skysweep.search.store.events import queue_event

AREAS = "skysweep:areas"
LAST_AREA = "skysweep:areas:last-id"
MAX_NAME_LENGTH = 100
MAX_STORED_BYTES = 4 * 2**20


class Outline(BaseModel):
    type: Literal["Polygon", "MultiPolygon"]
    coordinates: list[list[list[float]]] | list[list[list[list[float]]]]


class Properties(BaseModel):
    id: int
    name: str
    area_ha: float
    covered_share: float = Field(0, description="From 0 to 1: ground at the level `fair` or better.")


class Area(BaseModel):
    type: Literal["Feature"] = "Feature"
    id: int
    geometry: Outline
    properties: Properties


class Areas(BaseModel):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    features: list[Area]


def add_areas(redis: Any, named: list[tuple[str, MultiPolygon]]) -> list[Area]:
    """All of them or none."""

    def add(pipe: Any) -> list[int]:
        first = int(pipe.get(LAST_AREA) or 0) + 1
        ids = list(range(first, first + len(named)))
        records = {
            number: _area(number, _clean(name) or f"Area {number}", shape).model_dump_json()
            for number, (name, shape) in zip(ids, named, strict=True)
        }
        kept = [*pipe.hvals(AREAS), *records.values()]
        if len(kept) > MAX_AREAS or sum(map(len, kept)) > MAX_STORED_BYTES:
            raise ConflictError(
                f"an operation holds {MAX_AREAS} areas, or {MAX_STORED_BYTES >> 20} MiB of them: delete some"
            )
        pipe.multi()
        pipe.set(LAST_AREA, ids[-1])
        pipe.hset(AREAS, mapping=records)
        queue_event(pipe, "area", {})
        return ids

    ids = redis.transaction(add, LAST_AREA, value_from_callable=True)
    return _measured(redis, list(filter(None, redis.hmget(AREAS, ids))))


def delete_area(redis: Any, number: int) -> None:
    def delete(pipe: Pipeline) -> None:
        _record(pipe, number)
        pipe.multi()
        pipe.hdel(AREAS, str(number))
        queue_event(pipe, "area", {})

    redis.transaction(delete, AREAS)


def read_stored_areas(redis: Any) -> list[Area]:
    """Oldest first, each with the share of it that is searched by now."""
    return _measured(redis, redis.hvals(AREAS))


def area_features(redis: Any) -> list[dict[str, Any]]:
    """The same, as GeoJSON."""
    return [area.model_dump() for area in read_stored_areas(redis)]


def area_gaps(redis: Any, number: int) -> tuple[str, list[Area]]:
    """The area's name, and its unsearched parts, numbered from the largest."""
    area, shape = _parse(_record(redis, number))
    name, gaps = area.properties.name, find_gaps(redis, stored_tiles(redis), shape)
    return name, [_area(index, f"{name} gap {index}", gap) for index, gap in enumerate(gaps, 1)]


def outline_to_shape(geometry: dict[str, Any]) -> MultiPolygon:
    return tidy([to_shape(geometry)])


def _clean(name: str) -> str:
    return legible(" ".join(name.split()))[:MAX_NAME_LENGTH]


def _area(number: int, name: str, shape: MultiPolygon | shapely.Polygon) -> Area:
    parts = shapely.get_parts(shape)
    outline = Outline.model_validate(mapping(parts[0] if len(parts) == 1 else shape))
    properties = Properties(id=number, name=name, area_ha=round(area_ha(shape), 4), covered_share=0)
    return Area(id=number, geometry=outline, properties=properties)


def _record(redis: Any, number: int) -> bytes:
    record: bytes | None = redis.hget(AREAS, str(number))
    if record is None:
        raise MissingError(f"there is no area {number}")
    return record


@lru_cache(MAX_AREAS)
def _parse(record: bytes) -> tuple[Area, MultiPolygon]:
    area = Area.model_validate_json(record)
    return area, outline_to_shape(area.geometry.model_dump())


def _measured(redis: Any, records: list[bytes]) -> list[Area]:
    tiles, areas = stored_tiles(redis), []
    for area, shape in sorted(map(_parse, records), key=lambda each: each[0].id):
        # Rounded down, so that 1 means that there is no gap.
        share = int(covered_share(redis, tiles, shape) * 1e4 + 1e-3) / 1e4
        properties = area.properties.model_copy(update={"covered_share": share})
        areas.append(area.model_copy(update={"properties": properties}))
    return areas
