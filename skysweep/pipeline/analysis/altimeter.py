"""How far the camera is above the ground. docs/reference/analysis.md gives the order of the sources."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from skysweep.core.settings.search import TerrainSettings
from skysweep.footage.video.motion import Motion
from skysweep.geo.camera import MIN_HEIGHT_M, Points
from skysweep.geo.earth import Position, position_to_offset
from skysweep.geo.ground import FlatGround, Ground, TerrainGround
from skysweep.geo.pose import Pose
from skysweep.geo.view import View

if TYPE_CHECKING:
    from skysweep.geo.terrain import Terrain

_BAROMETER_ERROR_M = 1.5
_SATELLITE_ERROR_M = 4.0
_GEOID_ERROR_M = 30.0
_STATED_ERROR_M = 15.0
_GUESS_ERROR_M = 25.0
_UNMEASURED_SHARE = 0.2
_MEASURED_SHARE = 0.07
_MAX_STATED_HEIGHT_M = 600.0
_ON_GROUND_M = 1.0
_MIN_BASELINE_M = 1.5
_MEASUREMENT_LASTS_S = 12.0
_MEASUREMENT_NAMES = "measured_at_s", "correction_m", "spread_m"
_FIRST_NAMES = "first_latitude", "first_longitude", "first_height_m"


class Height(NamedTuple):
    ground: Ground
    height_m: float
    """The camera's height above the ground directly below it."""
    correction_m: float
    """How much of `height_m` was added by measuring the picture's motion."""
    settled: bool
    """False where the ground may be much further off than it is taken to be."""
    caveat: str | None


class _Measurement(NamedTuple):
    time_s: float
    correction_m: float
    spread_m: float


class Altimeter:
    """Gives one recording's heights. Weak telemetry is checked against the ground's motion in the picture."""

    def __init__(
        self, terrain: "Terrain | None", settings: TerrainSettings, learned: Mapping[str, float]
    ) -> None:
        self._terrain, self._settings = terrain, settings
        self._first: Pose | None = None
        self._measured: list[_Measurement] = []
        self._weak = True
        if "measured_at_s" in learned:
            self._measured = [_Measurement(*(learned[name] for name in _MEASUREMENT_NAMES))]
        if "first_latitude" in learned:
            self._first = Pose(0, *(learned.get(name) for name in _FIRST_NAMES))

    @property
    def learned(self) -> dict[str, float]:
        """The latest measurement, and the first pose, which may show where the drone took off."""
        learned: dict[str, float | None] = {}
        if self._measured:
            learned |= zip(_MEASUREMENT_NAMES, self._measured[-1], strict=True)
        if first := self._first:
            learned |= zip(_FIRST_NAMES, (first.latitude, first.longitude, first.height_m), strict=True)
        return {name: float(value) for name, value in learned.items() if value is not None}

    def height(self, pose: Pose) -> Height | None:
        """None where nothing says how high the camera is."""
        if pose.position is None:
            return None
        self._first = self._first or pose
        below_m = self._elevation_m(pose.position)
        if self._terrain is not None and below_m is not None:
            for altitude_m, error_m, caveat in self._altitudes(pose, below_m):
                if altitude_m - below_m > -2 * error_m:
                    self._weak = caveat is not None
                    height_m = max(altitude_m - below_m, MIN_HEIGHT_M)
                    correction_m, error_m, settled = self._corrected(pose.time_s, height_m, error_m)
                    height_m += correction_m
                    ground = TerrainGround(self._terrain, pose.position, below_m + height_m, error_m)
                    return Height(ground, height_m, correction_m, settled, caveat)
        return self._over_flat_ground(pose)

    def measure(self, time_s: float, before: View, now: View, height: Height, motion: Motion) -> None:
        """Triangulate the spots that two looks share, and compare them with the ground assumed."""
        flown_m = np.array(
            [*position_to_offset(before.camera.position, now.camera.position), now.climb_m - before.climb_m]
        )
        if np.linalg.norm(flown_m[:2]) < _MIN_BASELINE_M or not self._weak:
            return
        earlier, later = before.camera.pixel_to_ray(motion.before), now.camera.pixel_to_ray(motion.after)
        normals = np.cross(earlier, later)
        sines2 = np.maximum((normals**2).sum(1), 1e-12)
        ranges_m = (np.cross(flown_m, earlier) * normals).sum(1) / sines2
        apart_m = np.abs(normals @ flown_m) / np.sqrt(sines2)
        sound = (ranges_m > 0) & (sines2 > 0.02**2) & (apart_m < 0.3 * np.linalg.norm(flown_m))
        hits = now.ground.cast(later)
        lower_m: Points = ((ranges_m - hits.ranges_m) * -(hits.normals * later).sum(1))[sound]
        lower_m = lower_m[np.isfinite(lower_m)]
        if len(lower_m) >= 0.6 * len(later):
            low_m, middle_m, high_m = np.percentile(lower_m, [10, 60, 90])  # Treetops are nearer than people.
            found = _Measurement(time_s, height.correction_m + middle_m, (high_m - low_m) / 2)
            self._measured = [*self._measured, found][-3:]

    def _altitudes(self, pose: Pose, below_m: float) -> list[tuple[float, float, str | None]]:
        """The camera's altitude in the terrain's datum by each source, best first, with its error."""
        found: list[tuple[float, float, str | None]] = []
        first = self._first or pose
        takeoff = None
        if pose.takeoff_latitude is not None and pose.takeoff_longitude is not None:
            takeoff = Position(pose.takeoff_latitude, pose.takeoff_longitude)
        elif first.height_m is not None and abs(first.height_m) < _ON_GROUND_M:
            takeoff = first.position
        if pose.height_m is not None and takeoff and (takeoff_m := self._elevation_m(takeoff)) is not None:
            found.append((takeoff_m + pose.height_m, _BAROMETER_ERROR_M, None))
        same, other, geoid_m = pose.sea_level_m, pose.ellipsoid_m, self._settings.geoid_m
        sign = -1
        if self._settings.datum == "ellipsoid":
            same, other, sign = other, same, 1
        if same is not None:
            found.append((same, _SATELLITE_ERROR_M, None))
        if other is not None and geoid_m is not None:
            found.append((other + sign * geoid_m, _SATELLITE_ERROR_M, None))
        elif other is not None:
            found.append((other, _GEOID_ERROR_M, "the altitude is in another datum than the terrain"))
        stated_m = pose.stated_altitude_m
        if stated_m is not None and 0 < stated_m - below_m < _MAX_STATED_HEIGHT_M:
            found.append((stated_m, _STATED_ERROR_M, "the take-off point is unknown"))
        if (
            pose.height_m is not None
            and first.position
            and (start_m := self._elevation_m(first.position)) is not None
        ):
            found.append((start_m + pose.height_m, _GUESS_ERROR_M, "the take-off point is unknown"))
        return found

    def _over_flat_ground(self, pose: Pose) -> Height | None:
        caveat = "no terrain: the ground is taken to be flat"
        altitude_m = pose.ellipsoid_m if pose.sea_level_m is None else pose.sea_level_m
        if pose.ground_sea_level_m is not None and altitude_m is not None:
            self._weak, height_m = False, altitude_m - pose.ground_sea_level_m
            ground = FlatGround(height_m, _SATELLITE_ERROR_M, unknown_slope=0.005)
            return Height(ground, height_m, 0.0, True, caveat) if height_m >= MIN_HEIGHT_M else None
        if pose.height_m is None:
            return None
        self._weak, height_m = True, max(pose.height_m, MIN_HEIGHT_M)
        error_m = math.hypot(_BAROMETER_ERROR_M, _UNMEASURED_SHARE * height_m)
        if pose.height_m < MIN_HEIGHT_M:  # The drone is on the ground, or has flown out over a drop.
            error_m = _GUESS_ERROR_M
        correction_m, error_m, settled = self._corrected(pose.time_s, height_m, error_m)
        height_m += correction_m
        return Height(FlatGround(height_m, error_m), height_m, correction_m, settled, caveat)

    def _corrected(self, time_s: float, height_m: float, error_m: float) -> tuple[float, float, bool]:
        """The correction to a height, the error left, and whether it is settled."""
        recent = [each for each in self._measured if abs(time_s - each.time_s) < _MEASUREMENT_LASTS_S]
        if not self._weak or not recent:
            return 0.0, error_m, not self._weak
        corrections_m = [each.correction_m for each in recent]
        found_m = max(float(np.median(corrections_m)), MIN_HEIGHT_M - height_m)
        # A small difference is more likely noise, and following it would make still people seem to move.
        applied_m = found_m * min(max((abs(found_m) / height_m - 0.1) / 0.1, 0.0), 1.0)
        doubts_m = _MEASURED_SHARE * (height_m + found_m), recent[-1].spread_m, corrections_m[-1] - applied_m
        return applied_m, math.hypot(*doubts_m), True

    def _elevation_m(self, position: Position) -> float | None:
        if self._terrain is None:
            return None
        elevation_m = self._terrain.elevations_m(
            np.array([position.latitude]), np.array([position.longitude])
        )[0][0]
        return None if math.isnan(elevation_m) else float(elevation_m)
