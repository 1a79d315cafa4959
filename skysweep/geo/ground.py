"""Where rays from a camera meet the ground. Points are metres east, north and up from the camera."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from skysweep.geo.camera import Points
from skysweep.geo.earth import Position, metres_per_degree

if TYPE_CHECKING:
    from skysweep.geo.terrain import Terrain

MAX_RANGE_M = 5000.0

_UNKNOWN_SLOPE = 0.07
_STAGES_M = (0.0, 120.0, 600.0, MAX_RANGE_M)
_STEPS = 48
_SLOPE_SPAN_M = 7.0


class Hits(NamedTuple):
    """One row for each ray."""

    ranges_m: Points
    """NaN for a ray that meets nothing."""
    normals: Points
    """The ground's normal where the ray meets it, scaled so that up is 1."""
    height_errors_m: Points
    """The standard deviation of the camera's height above the ground there."""


class Ground(Protocol):
    def cast(self, rays: Points) -> Hits:
        """Follow rays of length 1."""


@dataclass(frozen=True)
class FlatGround:
    height_m: float
    height_error_m: float
    unknown_slope: float = _UNKNOWN_SLOPE

    def cast(self, rays: Points) -> Hits:
        ranges_m = self.height_m / np.where(rays[:, 2] < -self.height_m / MAX_RANGE_M, -rays[:, 2], np.nan)
        errors_m = np.hypot(self.height_error_m, self.unknown_slope * ranges_m * np.hypot(*rays[:, :2].T))
        return Hits(ranges_m, np.tile([0.0, 0.0, 1.0], (len(rays), 1)), errors_m)


@dataclass(frozen=True)
class TerrainGround:
    terrain: "Terrain"
    position: Position
    altitude_m: float
    """The camera's altitude, in the terrain's datum."""
    altitude_error_m: float

    def cast(self, rays: Points) -> Hits:
        ranges_m = np.full(len(rays), np.nan)
        # Near ground is searched first, since most rays end there and it is read in finer detail.
        for near_m, far_m in pairwise(_STAGES_M):
            if (open_rays := np.isnan(ranges_m)).any():
                ranges_m[open_rays] = self._march(rays[open_rays], near_m, far_m)
        hit = ~np.isnan(ranges_m)
        # Past the edge of the files, the ground is taken to be level with that below, and is in doubt.
        below_m = float(-self._elevations(np.zeros((1, 3)))[0][0])
        hits = FlatGround(below_m, self.altitude_error_m + 0.2 * below_m, unknown_slope=0.3).cast(rays)
        beyond = np.isnan(self._elevations(rays * np.nan_to_num(hits.ranges_m)[:, None])[0])
        hits.ranges_m[~beyond] = np.nan
        steps_m = _SLOPE_SPAN_M * np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
        around_m, errors_m = self._elevations((rays[hit] * ranges_m[hit, None])[:, None] + steps_m)
        hits.ranges_m[hit] = ranges_m[hit]
        hits.normals[hit, :2] = np.nan_to_num((around_m[:, 2:] - around_m[:, :2]) / (2 * _SLOPE_SPAN_M))
        hits.height_errors_m[hit] = np.hypot(self.altitude_error_m, errors_m.max(1, initial=0))
        return hits

    def _march(self, rays: Points, near_m: float, far_m: float) -> Points:
        """The range at which each ray first goes under the ground, to a 48th of a step."""
        starts_m, step_m = np.full(len(rays), near_m), far_m - near_m
        crossed = np.ones(len(rays), bool)
        for _ in range(2):
            step_m /= _STEPS
            points_m = rays[:, None] * (starts_m[:, None] + step_m * np.arange(_STEPS + 1))[..., None]
            clearances_m = points_m[..., 2] - self._elevations(points_m)[0]
            crossings = (clearances_m[:, :-1] > 0) & (clearances_m[:, 1:] <= 0)
            crossed &= crossings.any(1)
            starts_m += step_m * crossings.argmax(1)
        return np.where(crossed, starts_m + step_m / 2, np.nan)

    def _elevations(self, points_m: Points) -> tuple[Points, Points]:
        """The ground's height above the camera at each point, and its error."""
        per_east, per_north = metres_per_degree(self.position.latitude)
        elevations_m, errors_m = self.terrain.elevations_m(
            self.position.latitude + points_m[..., 1] / per_north,
            self.position.longitude + points_m[..., 0] / per_east,
        )
        return elevations_m - self.altitude_m, errors_m
