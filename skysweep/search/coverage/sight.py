"""Which cells a camera saw, and how finely. Points are metres east, north and up from the camera."""

import math
from typing import NamedTuple

import numpy as np

from skysweep.geo.camera import Points
from skysweep.geo.earth import distance_m, metres_per_degree
from skysweep.geo.ground import MAX_RANGE_M, FlatGround, TerrainGround
from skysweep.geo.view import View
from skysweep.search.coverage.grid import cell_size_m, degrees_to_cells

_MIN_SLANT = math.sin(math.radians(8))
"""Ground seen more glancingly than this gives no position, and a tussock hides a person there."""

_MAX_SIDE_CELLS = 512
_RELIEF_SPACING_M = 8.0
_RELIEF_POINTS = 48
_SIGHT_LINE = np.linspace(0.05, 0.97, 24)[:, None] ** 0.7
_CLEARANCE_M = 0.5


class Sight(NamedTuple):
    """A window of cells from its north-west corner, and a row for each of them that was in view."""

    column: int
    row: int
    shape: tuple[int, int]
    cells: np.ndarray[tuple[int], np.dtype[np.intp]]
    """Indices into the flattened window."""
    pixels: Points
    metres_per_pixel: Points
    inside: Points
    """This rises from 0 at the picture's edge to 1 at two standard deviations of position error inside it."""


def cells_in_view(view: View, max_metres_per_pixel: float) -> Sight:
    camera = view.camera
    rays = camera.pixel_to_ray(camera.corners)
    rays /= (rays @ camera.axes[2])[:, None]
    max_depth_m = min(max_metres_per_pixel * camera.focal_px, MAX_RANGE_M)
    column, row, east_m, north_m = _window(view, rays * np.fmin(view.depths_m[:4, None], max_depth_m))
    points_m: Points = np.empty((len(north_m), len(east_m), 3))
    points_m[..., 0], points_m[..., 1], points_m[..., 2] = east_m, north_m[:, None], -camera.height_m
    points_m = points_m.reshape(-1, 3)
    relief = _Relief(view.ground, east_m, north_m) if isinstance(view.ground, TerrainGround) else None
    if relief:
        points_m[:, 2] = relief.heights_m(points_m[:, :2])

    seen_m = points_m @ camera.axes.T
    # Testing against the corners first keeps a lens's distortion from folding far ground into the picture.
    within = np.abs(seen_m[:, :2]) < np.abs(rays @ camera.axes[:2].T).max(0) * seen_m[:, 2:]
    cells = np.flatnonzero(within[:, 0] & within[:, 1] & (seen_m[:, 2] < max_depth_m))
    points_m, sizes_m = points_m[cells], seen_m[cells, 2] / camera.focal_px
    out_m = np.hypot(points_m[:, 0], points_m[:, 1])
    ranges_m = np.hypot(out_m, points_m[:, 2])
    slants = relief.slants(points_m, ranges_m) if relief and len(cells) else camera.height_m / ranges_m
    visible, slants = slants > _MIN_SLANT, np.maximum(slants, _MIN_SLANT)

    pixels = camera.ray_to_pixel(points_m)
    margins_px = np.minimum(pixels, (camera.width_px, camera.height_px) - pixels)
    margins_m = np.minimum(margins_px[:, 0], margins_px[:, 1] / slants) * sizes_m
    inside = np.minimum(np.maximum(margins_m / (2 * _errors_m(view, out_m, ranges_m, slants)), 0), 1)
    return Sight(column, row, (len(north_m), len(east_m)), cells, pixels, sizes_m, inside * visible)


def _window(view: View, corners_m: Points) -> tuple[int, int, Points, Points]:
    """The first column and row round the corners, and the metres to the middle of each column and row."""
    position = view.camera.position
    # Between the corners, hills can carry the picture's edge further out.
    spare = 0.15 if isinstance(view.ground, TerrainGround) else 0.0
    wide_m, tall_m = cell_size_m(position.latitude)
    below = degrees_to_cells([position.longitude, position.latitude]).tolist()
    firsts, middles_m = [], []
    for here, size_m, ends_m in zip(below, (wide_m, -tall_m), corners_m.T.tolist(), strict=False):
        low, *_, high = sorted(here + end_m / size_m for end_m in ends_m)
        low, high = low - spare * (high - low), high + spare * (high - low)
        # If the view is too wide, only the part nearest the drone is kept.
        low = max(low, min(here - _MAX_SIDE_CELLS / 2, high - _MAX_SIDE_CELLS))
        indices = np.arange(math.floor(low), math.floor(min(high, low + _MAX_SIDE_CELLS)) + 1)
        firsts.append(int(indices[0]))
        middles_m.append((indices + (0.5 - here)) * size_m)
    return firsts[0], firsts[1], middles_m[0], middles_m[1]


def _errors_m(view: View, out_m: Points, ranges_m: Points, slants: Points) -> Points:
    """A quick standard deviation, on one axis, of where the telemetry puts each point."""
    errors, camera, ground = view.errors, view.camera, view.ground
    speed_m_s = max(
        (distance_m(camera.position, other.position) / abs(apart_s) for other, apart_s in view.nearby),
        default=0.0,
    )
    height_error_m = ground.height_error_m if isinstance(ground, FlatGround) else 0.0
    height_error_m = ground.altitude_error_m if isinstance(ground, TerrainGround) else height_error_m
    spread = math.hypot(math.radians(errors.yaw_deg), errors.focal_share, height_error_m / camera.height_m)
    tilted_m = math.radians(errors.tilt_deg) * ranges_m / slants
    steady_m2 = errors.gps_m**2 + (speed_m_s * errors.timing_s) ** 2 / 2
    return np.sqrt(steady_m2 + ((spread * out_m) ** 2 + tilted_m**2) / 2)


class _Relief:
    """The terrain from under the camera to the far side of a window, read once."""

    def __init__(self, ground: TerrainGround, east_m: Points, north_m: Points) -> None:
        self._low_m = np.array([min(east_m[0], 0), min(north_m[-1], 0)]) - 1
        high_m = np.array([max(east_m[-1], 0), max(north_m[0], 0)]) + 1
        steps = np.minimum(np.ceil((high_m - self._low_m) / _RELIEF_SPACING_M), _RELIEF_POINTS)
        self._spacing_m = (high_m - self._low_m) / steps
        north, east = np.indices((int(steps[1]) + 1, int(steps[0]) + 1))
        per_east, per_north = metres_per_degree(ground.position.latitude)
        elevations_m, _ = ground.terrain.elevations_m(
            ground.position.latitude + (self._low_m[1] + north * self._spacing_m[1]) / per_north,
            ground.position.longitude + (self._low_m[0] + east * self._spacing_m[0]) / per_east,
        )
        # Past the edge of the files this is NaN, and such ground earns nothing.
        self._heights_m = elevations_m - ground.altitude_m
        rises_m = [np.abs(np.diff(elevations_m, axis=axis)).max() for axis in (1, 0)]
        self._steepest = np.fmin(np.hypot(*rises_m / self._spacing_m), 1e3)

    def heights_m(self, places_m: Points) -> Points:
        from scipy.ndimage import map_coordinates  # Slow to load, and needed only with terrain.

        east, north = np.moveaxis((places_m - self._low_m) / self._spacing_m, -1, 0)
        heights_m: Points = map_coordinates(self._heights_m, [north, east], order=1, mode="nearest")
        return heights_m

    def slants(self, points_m: Points, ranges_m: Points) -> Points:
        """The sine of the angle at which each point is seen; 0 where nearer ground hides it."""
        places_m = points_m[:, :2]
        # Only a line of sight that is flatter than the steepest slope can pass under the ground.
        low = -points_m[:, 2] < self._steepest * np.hypot(*places_m.T)
        ground_m = self.heights_m(_SIGHT_LINE[..., None] * places_m[low])
        hidden = np.zeros(len(points_m), bool)
        hidden[low] = (ground_m > _SIGHT_LINE * points_m[low, 2] + _CLEARANCE_M).any(0)
        east, north = self.heights_m(places_m + np.eye(2)[:, None]) - points_m[:, 2]
        facing_m = east * points_m[:, 0] + north * points_m[:, 1] - points_m[:, 2]
        slants: Points = np.nan_to_num(facing_m / ranges_m / np.sqrt(1 + east**2 + north**2))
        return np.where(hidden, 0.0, slants)
