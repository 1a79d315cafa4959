"""From a pixel to a place on the ground, and how wrong that may be."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skysweep.geo.camera import Camera, Points
from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.geo.ground import Ground, Hits

RADIUS_90 = math.sqrt(-2 * math.log(0.1))
"""This many standard deviations is the radius that holds 90% of a round two-dimensional error."""

_MIN_INCIDENCE = math.sin(math.radians(8))
"""A ray that meets the ground more glancingly gives no position: one pixel there is many metres."""

_BODY_CENTRE_M = 0.5  # A body's centre is about this high, between lying and standing.


class Fix(NamedTuple):
    """A position, with standard deviations on each axis."""

    position: Position
    bias_m: float
    """The error that stays through a pass, however many frames show the person."""
    noise_m: float
    """The error that changes from one frame to the next."""
    metres_per_pixel: float = 0.0


class Slips(NamedTuple):
    """Where one frame put some spots on the ground, and how far from there the next frame put them."""

    origin: Position
    spots_m: Points
    moves_m: Points


class Errors(NamedTuple):
    """Standard deviations of what the telemetry says."""

    gps_m: float
    yaw_deg: float
    tilt_deg: float
    focal_share: float
    timing_s: float


@dataclass(frozen=True)
class View:
    """A camera over the ground, at one moment."""

    camera: Camera
    ground: Ground
    errors: Errors
    nearby: tuple[tuple[Camera, float], ...] = ()
    """The camera so many seconds before and after, which shows what a timing error costs."""
    climb_m: float = 0.0
    """The camera's height above any fixed level."""

    def locate(self, pixels: Points) -> list[Fix | None]:
        """Where the people with their middles at these pixels are; None near or above the horizon."""
        rays = self.camera.pixel_to_ray(pixels)
        hits = self._cast(rays)
        facing = (hits.normals * rays).sum(1)
        with np.errstate(invalid="ignore", divide="ignore"):
            points_m = rays * (hits.ranges_m + _BODY_CENTRE_M / facing)[:, None]
            # A ray moved by some error slides along itself until it meets the ground again.
            moves_m = self._ray_errors_m(pixels, rays, hits)
            slides = (moves_m * hits.normals).sum(-1, keepdims=True) / facing[:, None]
            shifts_m = (moves_m - rays * slides)[..., :2]
        sizes_m = points_m @ self.camera.axes[2] / self.camera.focal_px
        fixes: list[Fix | None] = []
        for index, (east_m, north_m, _) in enumerate(points_m):
            if math.isnan(east_m):
                fixes.append(None)
                continue
            shifts = shifts_m[:, index]
            least_m2, most_m2 = np.linalg.eigvalsh(shifts.T @ shifts)
            # These weights give the 90% radius of an ellipse of any shape, to within 4%.
            bias_m = math.sqrt(0.6 * most_m2 + 0.4 * least_m2)
            # GPS error holds from frame to frame, a turn's error does not, and the rest change slowly.
            slow_m, turning_m = np.linalg.norm(shifts[2:-1]), np.linalg.norm(shifts[-1])
            noise_m = math.hypot(0.3, 0.12 * slow_m, 0.7 * turning_m)
            position = offset_to_position(self.camera.position, east_m, north_m)
            fixes.append(Fix(position, bias_m, noise_m, float(sizes_m[index])))
        return fixes

    def off_nadir_deg(self, pixels: Points) -> Points:
        """How far from straight down each of these pixels looks."""
        east, north, up = self.camera.pixel_to_ray(pixels).T
        angles_deg: Points = np.degrees(np.arctan2(np.hypot(east, north), -up))
        return angles_deg

    def slips_since(self, before: "View", was: Points, now: Points) -> Slips | None:
        """Measures how the position error changed, from the same spots at the pixels `was` and `now`."""
        spots_m = before._ground_m(was)
        flown_m = position_to_offset(before.camera.position, self.camera.position)
        moves_m = self._ground_m(now) + flown_m - spots_m
        known = ~np.isnan(moves_m[:, 0])
        return Slips(before.camera.position, spots_m[known], moves_m[known]) if known.any() else None

    @cached_property
    def footprint(self) -> list[Position]:
        """The ground at the picture's corners; empty if one of them has no position."""
        rays, ranges_m = self._outline
        if np.isnan(ranges_m).any():
            return []
        corners_m = rays[:4, :2] * ranges_m[:4, None]
        return [offset_to_position(self.camera.position, *corner_m) for corner_m in corners_m]

    @property
    def depths_m(self) -> Points:
        """The depth of the ground along the optical axis, at the corners and then the middle; NaN for sky."""
        rays, ranges_m = self._outline
        depths_m: Points = ranges_m * (rays @ self.camera.axes[2])
        return depths_m

    @cached_property
    def _outline(self) -> tuple[Points, Points]:
        corners = self.camera.corners
        rays = self.camera.pixel_to_ray(np.vstack([corners, corners.mean(0)]))
        return rays, self._cast(rays).ranges_m

    def _ground_m(self, pixels: Points) -> Points:
        rays = self.camera.pixel_to_ray(pixels)
        ground_m: Points = rays[:, :2] * self._cast(rays).ranges_m[:, None]
        return ground_m

    def _cast(self, rays: Points) -> Hits:
        hits = self.ground.cast(rays)
        incidence = -(hits.normals * rays).sum(1) / np.linalg.norm(hits.normals, axis=1)
        hits.ranges_m[incidence < _MIN_INCIDENCE] = np.nan
        return hits

    def _ray_errors_m(self, pixels: Points, rays: Points, hits: Hits) -> Points:
        """For each source of error, GPS first and turning last: how far it moves each ray's end."""
        errors, ends_m = self.errors, rays * hits.ranges_m[:, None]
        (east, north, up), (right, _, forward) = np.eye(3), self.camera.axes
        moves_m = [
            np.broadcast_to(east * errors.gps_m, rays.shape),
            np.broadcast_to(north * errors.gps_m, rays.shape),
            up * hits.height_errors_m[:, None],
            np.cross(up, ends_m) * math.radians(errors.yaw_deg),
            np.cross(right, ends_m) * math.radians(errors.tilt_deg),
            np.cross(np.cross(up, right), ends_m) * math.radians(errors.tilt_deg),
            (ends_m - forward * (ends_m @ forward)[:, None]) * errors.focal_share,
        ]
        flown_m, turned_m = np.zeros((2, *rays.shape))
        for other, apart_s in self.nearby:
            share = errors.timing_s / apart_s / len(self.nearby)
            flown_m += np.array([*position_to_offset(self.camera.position, other.position), 0]) * share
            turned_m += (other.pixel_to_ray(pixels) * hits.ranges_m[:, None] - ends_m) * share
        return np.array([*moves_m, flown_m, turned_m])
