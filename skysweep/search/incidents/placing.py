"""One position, error radius and trail from the tracks of several drones."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from skysweep.geo.earth import Position, distance_m
from skysweep.geo.plane import Plane
from skysweep.geo.view import RADIUS_90
from skysweep.search.incidents.run import Run
from skysweep.search.incidents.track import Point, Track
from skysweep.search.incidents.verdict import Pin

MOVING_CHANCE = 0.7

_SHARED_BIAS = 0.3
"""The share of bias variance that drones have in common: the same satellites and the same terrain."""


class Place(NamedTuple):
    position: Position
    error_m: float
    caveats: tuple[str, ...]
    velocity_m_s: tuple[float, float] | None = None
    """East and north, for someone on the move."""
    trail: tuple[Position, ...] = ()


class OtherPosition(NamedTuple):
    """A position that the map does not show. A team that finds nobody at the marker tries it next."""

    source: Literal["drones", "hand"]
    position: Position
    error_m: float


def weight(run: Run) -> float:
    """A run's weight in the position. More frames do not average out a bias, so their gain is capped."""
    return max(run.strength, 0.01) / run.track.bias_m**2 if run.track else 0.0


def place(runs: Sequence[Run]) -> Place | None:
    """Combine the runs into one place, or None if no run has any position."""
    tracked = sorted(((run, run.track) for run in runs if run.track), key=lambda pair: pair[1].time)
    if not tracked:
        best = max(runs, key=lambda run: run.best.score)
        return (
            Place(best.coarse.position, RADIUS_90 * best.coarse.bias_m, best.caveats) if best.coarse else None
        )
    tracks = [track for _, track in tracked]
    newest = tracks[-1]
    telling = next((track for track in reversed(tracks) if len(track.recent) > 2), newest)
    velocity_m_s = telling.velocity_m_s if telling.moving > MOVING_CHANCE else None
    # Where someone was before they last moved says little about where they are.
    moved_at = max((track.time for track in tracks if track.moving > MOVING_CHANCE), default=-math.inf)
    since = newest.time - 1.5 if velocity_m_s else min(moved_at + 0.1, newest.time)
    used = sorted((pair for pair in tracked if pair[1].time >= since), key=lambda pair: weight(pair[0]))
    plane = Plane(newest.position)
    weighted = [(weight(run), plane.point(track.position)) for run, track in used]
    total = sum(share for share, _ in weighted)
    centre_m = sum(share * point_m for share, point_m in weighted) / total
    # Each drone counts once, by its best track. Where drones disagree, their scatter widens the radius.
    by_drone = {run.drones[0]: track.bias_m**2 for run, track in used}
    independent_m2 = 1 / sum(1 / bias_m2 for bias_m2 in by_drone.values())
    variance_m2 = _SHARED_BIAS * min(by_drone.values()) + (1 - _SHARED_BIAS) * independent_m2
    scatter_m2 = sum(share * abs(point_m - centre_m) ** 2 for share, point_m in weighted) / (
        2 * total * len(by_drone)
    )
    error_m = RADIUS_90 * math.sqrt(max(variance_m2, scatter_m2) + used[-1][1].warp_m ** 2)
    position = plane.position(centre_m)
    return Place(position, error_m, used[-1][0].caveats, velocity_m_s, _trail(tracks))


def gives_way(pin: Pin, measured: Place, tracked: bool) -> bool:
    """Whether the drones' position is better than a reported one.

    A caller's radius is only a claim, so it counts only while a drone's fix does not contradict it.
    """
    contradicted = tracked and distance_m(pin.position, measured.position) > measured.error_m
    return pin.reported and (contradicted or measured.error_m < pin.error_m)


def pinned(pin: Pin, measured: Place | None) -> Place:
    """The marker stays where it was put. If the person walks off, its radius grows to hold them."""
    place = Place(pin.position, pin.error_m, ("placed by hand",))
    if measured is None or pin.measured is None:
        return place
    if (gone_m := distance_m(pin.measured, measured.position)) > pin.error_m:
        caveats = (*place.caveats, f"since seen {gone_m:.0f} m away")
        place = Place(pin.position, pin.error_m + gone_m, caveats)
    return place._replace(velocity_m_s=measured.velocity_m_s, trail=measured.trail)


def _trail(tracks: Sequence[Track]) -> tuple[Position, ...]:
    points: list[Point] = []
    for track in tracks:
        if track.moving > MOVING_CHANCE or len(track.trail) > 2:
            points += [point for point in track.trail if not points or point.time > points[-1].time]
    return tuple(point.position for point in points)
