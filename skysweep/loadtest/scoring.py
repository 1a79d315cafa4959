"""Scores alerts against where the people really are."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skysweep.geo.earth import Position, distance_m
from skysweep.incidents.matching import assign

PAIRING_M = 4.0


class Score(NamedTuple):
    found: int
    false_alerts: int
    median_error_m: float
    inside_radius: float
    """The share of those found whose true position lies within `error_m`."""


def position_of(feature: dict[str, Any]) -> Position:
    longitude, latitude = feature["geometry"]["coordinates"][:2]
    return Position(latitude, longitude)


def read_truth(path: Path) -> tuple[list[Position], list[Position]]:
    """The people, and those marked `hard`, who count neither way."""
    features = json.loads(path.read_bytes())["features"]
    people = [position_of(each) for each in features if not each["properties"].get("hard")]
    return people, [position_of(each) for each in features if each["properties"].get("hard")]


def score(
    collection: dict[str, Any],
    people: Sequence[Position],
    hard: Sequence[Position] = (),
    within_m: float = PAIRING_M,
) -> Score:
    """Pair alerts with people one to one, as many as can be; an alert left over is false."""
    alerts = [each for each in collection["features"] if each["properties"]["alert"]]
    located = [each for each in alerts if each["geometry"]]
    truth = [*people, *hard]
    errors_m = np.array([[distance_m(position_of(a), p) for p in truth] for a in located])
    errors_m = errors_m.reshape(len(located), len(truth))
    pairs = assign(np.where(errors_m <= within_m, 1000 * within_m - errors_m, 0))
    hits = [(row, errors_m[row, column]) for row, column in pairs.items() if column < len(people)]
    if not hits:
        return Score(0, len(alerts) - len(pairs), float("nan"), float("nan"))
    inside = np.mean([error_m <= located[row]["properties"]["error_m"] for row, error_m in hits])
    return Score(len(hits), len(alerts) - len(pairs), float(np.median([e for _, e in hits])), float(inside))
