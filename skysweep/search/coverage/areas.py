"""Search areas as GeoJSON."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from shapely import MultiPolygon
from shapely.geometry import shape

from skysweep.search.coverage.outlines import tidy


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


def outline_to_shape(geometry: dict[str, Any]) -> MultiPolygon:
    return tidy([shape(geometry)])
