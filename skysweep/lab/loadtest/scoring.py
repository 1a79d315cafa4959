"""Scores alerts against where the people really are."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from skysweep.core.errors import InputError
from skysweep.core.files import require_content
from skysweep.geo.earth import Position, distance_m
from skysweep.search.tracking.matching import assign

PAIRING_M = 4.0

Feature = dict[str, Any]


class Score(NamedTuple):
    found: int
    false_alerts: int
    median_error_m: float
    inside_radius: float
    """The share of those found whose true position lies within `error_m`."""


_Longitude = Annotated[float, Field(ge=-180, le=180)]
_Latitude = Annotated[float, Field(ge=-90, le=90)]


def _without_height(coordinates: object) -> object:
    return coordinates[:2] if isinstance(coordinates, list) else coordinates


class _Point(BaseModel):
    type: Literal["Point"]
    coordinates: Annotated[tuple[_Longitude, _Latitude], BeforeValidator(_without_height)]


class _Person(BaseModel):
    geometry: _Point
    properties: dict[str, Any] | None = None


class _Truth(BaseModel):
    features: list[_Person]


def position_of(feature: Feature) -> Position:
    longitude, latitude = feature["geometry"]["coordinates"][:2]
    return Position(latitude, longitude)


def read_truth(path: Path) -> tuple[list[Position], list[Position]]:
    """The people in a GeoJSON file of points, and those marked `hard`, who count neither way."""
    require_content(path)
    try:
        features = _Truth.model_validate(json.loads(path.read_bytes())).model_dump()["features"]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        problem = f"expected a GeoJSON collection of points ({place}: {first['msg']})"
        raise InputError(f"{path}: {problem}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error})") from None
    hard = [each for each in features if (each["properties"] or {}).get("hard")]
    return [position_of(each) for each in features if each not in hard], list(map(position_of, hard))


def alerts_in(collection: Feature) -> list[Feature]:
    return [each for each in collection["features"] if each["properties"]["alert"]]


def pair(
    alerts: Sequence[Feature], people: Sequence[Position], within_m: float = PAIRING_M
) -> dict[int, Feature]:
    """Match as many alerts as possible to people, one to one. The result is keyed by the person's index."""
    located = [each for each in alerts if each["geometry"]]
    errors_m = np.array([[distance_m(position_of(alert), person) for person in people] for alert in located])
    errors_m = errors_m.reshape(len(located), len(people))
    pairs = assign(np.where(errors_m <= within_m, 1000 * within_m - errors_m, 0))
    return {column: located[row] for row, column in pairs.items()}


def score(
    collection: Feature,
    people: Sequence[Position],
    hard: Sequence[Position] = (),
    within_m: float = PAIRING_M,
) -> Score:
    """An alert that pairs with nobody is false."""
    alerts = alerts_in(collection)
    pairs = pair(alerts, [*people, *hard], within_m)
    hits = [(alert, people[index]) for index, alert in pairs.items() if index < len(people)]
    if not hits:
        return Score(0, len(alerts) - len(pairs), float("nan"), float("nan"))
    errors_m = np.array([distance_m(position_of(alert), person) for alert, person in hits])
    inside = np.mean(errors_m <= [alert["properties"]["error_m"] for alert, _ in hits])
    return Score(len(hits), len(alerts) - len(pairs), float(np.median(errors_m)), float(inside))
