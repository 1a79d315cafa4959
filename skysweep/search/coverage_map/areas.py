"""Adds search areas, and measures how much of each has been searched."""

from functools import lru_cache

import shapely
from shapely import MultiPolygon
from shapely.geometry import mapping

from skysweep.core.errors import ConflictError
from skysweep.search.coverage.areas import Area, Outline, Properties, outline_to_shape
from skysweep.search.coverage.outlines import MAX_AREAS
from skysweep.search.coverage_map.gaps import area_ha, covered_share, find_gaps
from skysweep.search.geoxml import legible
from skysweep.search.store.store import Store

MAX_NAME_LENGTH = 100
MAX_STORED_BYTES = 4 * 2**20


def add_areas(store: Store, named: list[tuple[str, MultiPolygon]]) -> list[Area]:
    """Add all of them, or none."""

    def build(first: int, present: list[bytes]) -> list[bytes]:
        records = [
            _area(number, _clean(name) or f"Area {number}", shape).model_dump_json().encode()
            for number, (name, shape) in enumerate(named, first)
        ]
        if len(kept := present + records) > MAX_AREAS or sum(map(len, kept)) > MAX_STORED_BYTES:
            raise ConflictError(
                f"an operation holds {MAX_AREAS} areas, or {MAX_STORED_BYTES >> 20} MiB of them: delete some"
            )
        return records

    return _measured(store, store.areas.add(build))


def read_stored_areas(store: Store) -> list[Area]:
    """List the areas, oldest first, each with the share of it that has been searched."""
    return _measured(store, store.areas.all())


def area_gaps(store: Store, number: int) -> tuple[str, list[Area]]:
    """The area's name, and its unsearched parts, numbered from the largest."""
    area, shape = _parse(store.areas.get(number))
    name, gaps = area.properties.name, find_gaps(store, store.coverage.tiles(), shape)
    return name, [_area(index, f"{name} gap {index}", gap) for index, gap in enumerate(gaps, 1)]


def _clean(name: str) -> str:
    return legible(" ".join(name.split()))[:MAX_NAME_LENGTH]


def _area(number: int, name: str, shape: MultiPolygon | shapely.Polygon) -> Area:
    parts = shapely.get_parts(shape)
    outline = Outline.model_validate(mapping(parts[0] if len(parts) == 1 else shape))
    properties = Properties(id=number, name=name, area_ha=round(area_ha(shape), 4), covered_share=0)
    return Area(id=number, geometry=outline, properties=properties)


@lru_cache(MAX_AREAS)
def _parse(record: bytes) -> tuple[Area, MultiPolygon]:
    area = Area.model_validate_json(record)
    return area, outline_to_shape(area.geometry.model_dump())


def _measured(store: Store, records: list[bytes]) -> list[Area]:
    tiles, areas = store.coverage.tiles(), []
    for area, shape in sorted(map(_parse, records), key=lambda each: each[0].id):
        # The share is rounded down, so that 1 means that there is no gap.
        share = int(covered_share(store, tiles, shape) * 1e4 + 1e-3) / 1e4
        properties = area.properties.model_copy(update={"covered_share": share})
        areas.append(area.model_copy(update={"properties": properties}))
    return areas
