"""A search over steep ground, as geometry alone: the boxes that a detector would give, with no pictures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from skysweep.core.settings import Settings
from skysweep.footage.transport.messages import Recording
from skysweep.footage.video.motion import Motion
from skysweep.geo.camera import Camera, Points
from skysweep.geo.earth import Position, metres_per_degree, offset_to_position
from skysweep.geo.pose import Pose, PoseTrack
from skysweep.geo.terrain import Terrain
from skysweep.pipeline.analysis.navigator import Navigator
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.vision.types import Weather

CENTRE = Position(46.5, 9.8)
STARTED_AT = 1.8e9
SIZE_PX = (1920, 1080)

_SLOPE = math.tan(math.radians(30))
_TICKS_A_SECOND = 10
_RECALL = 0.85


def elevation_m(points_m: ArrayLike) -> Points:
    """Ridges 400 m apart whose sides slope at 30°, rounded at crest and foot."""
    across_m = np.asarray(points_m)[..., :2] @ [0.34, 0.94] + 40
    elevations_m: Points = 1800 + _SLOPE * np.arcsin(0.995 * np.sin(across_m / 64)) * 64
    return elevations_m


def write_terrain(path: Path, rng: np.random.Generator) -> Terrain:
    """Write the terrain as a national survey gives it: a 10 m grid in UTM, with errors of its own."""
    to_utm = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:32632", always_xy=True)
    x, y = to_utm.transform(CENTRE.longitude, CENTRE.latitude)
    steps_m = np.arange(-595, 600, 10)
    eastings, northings = np.meshgrid(x + steps_m, y - steps_m)
    longitudes, latitudes = to_utm.transform(eastings, northings, direction="INVERSE")
    degrees = np.stack([longitudes - CENTRE.longitude, latitudes - CENTRE.latitude], -1)
    grid = elevation_m(degrees * metres_per_degree(CENTRE.latitude)) + rng.normal(0, 1, latitudes.shape)
    place = rasterio.Affine(10, 0, x - 600, 0, -10, y + 600)
    with rasterio.open(path, "w", "GTiff", 120, 120, 1, "EPSG:32632", place, "float32") as file:
        file.write(grid, 1)
    return Terrain([path])


class Crowd:
    """Fifty people: ten walk, twenty stand in groups a metre or two apart, and twenty are alone."""

    def __init__(self, rng: np.random.Generator) -> None:
        area_m = np.array([90, 110])
        groups_m = np.repeat(rng.uniform(-area_m, area_m, (6, 2)), [2, 3, 3, 4, 4, 4], 0)
        still_m = np.vstack([groups_m + rng.normal(0, 1.3, (20, 2)), rng.uniform(-area_m, area_m, (20, 2))])
        headings = rng.uniform(0, math.tau, 10) + rng.normal(0, 0.03, (400, 10)).cumsum(0)
        walked = (rng.uniform(0.8, 1.5, 10) * np.exp(1j * headings)).cumsum(0)
        walked -= walked[70]  # So that they are inside the area in the middle of the search.
        walkers_m = np.stack([walked.real, walked.imag], -1) + rng.uniform(
            -0.6 * area_m, 0.6 * area_m, (10, 2)
        )
        self._places_m = np.concatenate([np.broadcast_to(still_m, (400, 40, 2)), walkers_m], 1)

    def at(self, time_s: float) -> Points:
        """Rows of east and north."""
        second, share = divmod(max(time_s, 0), 1)
        places_m: Points = (1 - share) * self._places_m[int(second)] + share * self._places_m[int(second) + 1]
        return places_m


@dataclass(frozen=True)
class Link:
    """How poses and video reach Skysweep."""

    pose_interval_s: float = 0.2
    delay_s: float | None = None
    """How far live video lags behind its poses. None stands for a recording, whose clock is out by 0.3 s."""


class Sortie:
    """One drone mows three lanes, 40 m above the slope, with the errors of a consumer aircraft."""

    def __init__(self, number: int, rng: np.random.Generator, link: Link) -> None:
        self.drone, self._rng, self._link = f"drone-{number}", rng, link
        lanes_m = -125 + 52 * number + 26 * np.arange(3)
        corners_m = np.array(
            [(side * 115, y) for n, y in enumerate(lanes_m) for side in (-1, 1)[:: (-1) ** n]]
        )
        corners_m[:, 0] *= rng.choice([-1, 1])
        along_m = np.append(0, np.linalg.norm(np.diff(corners_m, axis=0), axis=1).cumsum())
        flown_m = np.arange(0, along_m[-1], 5 / _TICKS_A_SECOND)
        path_m = np.stack([np.interp(flown_m, along_m, axis) for axis in corners_m.T], -1)
        self._path_m = gaussian_filter1d(path_m, 1.5 * _TICKS_A_SECOND, axis=0, mode="nearest")
        self._altitudes_m = (
            gaussian_filter1d(elevation_m(self._path_m), 4 * _TICKS_A_SECOND, mode="nearest") + 40
        )
        self._yaws_deg = np.degrees(np.unwrap(np.arctan2(*np.gradient(self._path_m, axis=0).T)))
        self._pitch_deg = float(rng.choice([-90, -70]))
        # 3 m of GPS error in the plane, drifting slowly.
        self._gps_m = rng.normal(0, 3 / 2**0.5, 2) + rng.normal(0, 0.015, path_m.shape).cumsum(0)
        self._compass_deg, self._tilt_deg, self._barometer_m, self._clock_s = rng.normal(0, [2, 0.5, 1, 0.3])
        self.duration_s = len(flown_m) // _TICKS_A_SECOND - 1

    def looks(self, crowd: Crowd, terrain: Terrain | None, seen: set[int]) -> Iterator[Look]:
        """Yield one look a second. The people in them are added to `seen`."""
        delay_s = self._link.delay_s
        recording = Recording(
            drone=self.drone,
            id="sortie",
            source="simulated",
            started_at=STARTED_AT + (delay_s or 0),
            clock="capture" if delay_s is None else "arrival",
        )
        poses = [
            self._reported(time_s) for time_s in np.arange(0, self.duration_s, self._link.pose_interval_s)
        ]
        reports = PoseTrack()
        navigator = Navigator(recording, reports, terrain, Settings())
        if delay_s is None:
            navigator.add_poses([pose._replace(time_s=pose.time_s + self._clock_s) for pose in poses])
        for second in range(self.duration_s - 2):
            if delay_s is not None:
                arrived = (pose for pose in poses if second - 3 < pose.time_s <= second + max(delay_s, 2.5))
                reports.extend(pose._replace(time_s=STARTED_AT + pose.time_s) for pose in arrived)
            location, view = navigator.locate(second, SIZE_PX, self._motion(second))
            people_m = crowd.at(second)
            pixels = self._pixels(second, people_m, 0.8) + self._rng.normal(0, 3, people_m.shape)
            found = np.flatnonzero(_in_frame(pixels) & (self._rng.random(len(pixels)) < _RECALL))
            fixes = view.locate(pixels[found]) if view and len(found) else []
            sightings = [
                Sighting((0, 0, 30, 30), 0.8, fix, b"%d" % n)
                for n, fix in zip(found, fixes, strict=False)
                if fix
            ]
            seen.update(int(sighting.picture) for sighting in sightings)
            yield Look(recording, second, location, SIZE_PX, Weather(0, 0, 0, 0), sightings)

    def _camera(self, tick: int) -> Camera:
        place = offset_to_position(CENTRE, *self._path_m[tick])
        return Camera(place, 40, self._yaws_deg[tick], self._pitch_deg, 0, 24 / 34.6 * SIZE_PX[0], *SIZE_PX)

    def _pixels(self, second: int, places_m: Points, above_m: float) -> Points:
        tick = second * _TICKS_A_SECOND
        up_m = elevation_m(places_m) + above_m - self._altitudes_m[tick]
        rays_m = np.column_stack([places_m - self._path_m[tick], up_m])
        on_the_way_m = rays_m * np.linspace(0.3, 0.97, 12)[:, None, None] + [
            *self._path_m[tick],
            self._altitudes_m[tick],
        ]
        hidden = (on_the_way_m[..., 2] < elevation_m(on_the_way_m)).any(0)
        return np.where(hidden[:, None], np.nan, self._camera(tick).ray_to_pixel(rays_m))

    def _motion(self, second: int) -> Motion | None:
        spots_m = self._path_m[second * _TICKS_A_SECOND] + self._rng.uniform(-40, 40, (150, 2))
        before, after = (
            self._pixels(max(each, 0), spots_m, 0) + self._rng.normal(0, 3, spots_m.shape)
            for each in (second - 1, second)
        )
        shared = np.flatnonzero(_in_frame(before) & _in_frame(after))[:40]
        return Motion(before[shared], after[shared]) if second and len(shared) >= 14 else None

    def _reported(self, time_s: float) -> Pose:
        tick = round(time_s * _TICKS_A_SECOND)
        takeoff = offset_to_position(CENTRE, *(self._path_m[0] + self._gps_m[0]))
        return Pose(
            float(time_s),
            *offset_to_position(CENTRE, *(self._path_m[tick] + self._gps_m[tick])),
            height_m=float(self._altitudes_m[tick] - elevation_m(self._path_m[0]) + self._barometer_m),
            yaw_deg=self._yaws_deg[tick] + self._compass_deg,
            pitch_deg=self._pitch_deg + self._tilt_deg,
            focal_35mm=24,
            takeoff_latitude=takeoff.latitude,
            takeoff_longitude=takeoff.longitude,
        )


def _in_frame(pixels: Points) -> np.ndarray:
    return np.asarray(((pixels > 0) & (pixels < SIZE_PX)).all(1))
