"""The resizing that brings the ground to the detector's resolution, for a frame or for bands of it."""

import math
from typing import NamedTuple

import numpy as np

from skysweep.geo.view import View

KNOWN_FOCAL_SHARE = 0.1

_MAX_DEPTH_RATIO = 3.5
"""Beyond this ratio of far to near ground, no one scale suits the whole frame."""

_BAND_DEPTH_RATIO = 2.2
_BAND_STEPS = 27
_FURTHEST_ENLARGEMENTS = 2.5
"""Ground that would need this many times the largest enlargement shows a person in about five pixels."""

_MIN_SIDE_PX = 320
_MAX_ENLARGED_PIXELS = 3840 * 2160
_MAX_ENLARGEMENT = 2.0


class Band(NamedTuple):
    """Rows of a frame that one scale suits."""

    top_px: int
    bottom_px: int
    scale: float


def scale_for(view: View | None, metres_per_pixel: float) -> float | None:
    """One scale for the whole frame; None if telemetry cannot give one, or no single scale suits it."""
    if view is None or view.errors.focal_share > KNOWN_FOCAL_SHARE:
        return None
    depths_m, camera = view.depths_m, view.camera
    if not depths_m.max() / depths_m.min() <= _MAX_DEPTH_RATIO:  # A depth is NaN where there is sky.
        return None
    scale = math.sqrt(depths_m.max() * depths_m.min()) / camera.focal_px / metres_per_pixel
    return within_limits(scale, camera.width_px, camera.height_px)


def bands_for(view: View | None, metres_per_pixel: float) -> list[Band]:
    """For an oblique frame, from the bottom up to the sky or to ground too far off to show a person."""
    if view is None or view.errors.focal_share > KNOWN_FOCAL_SHARE:
        return []
    camera = view.camera
    rows_px = np.linspace(camera.height_px, 0, _BAND_STEPS + 1).round()
    rays = camera.pixel_to_ray([(x, y) for y in rows_px for x in (0, camera.width_px)])
    depths_m = view.ground.cast(rays).ranges_m * (rays @ camera.axes[2])
    # Each row counts by its nearer end, so that a tilted horizon or a hillside is not cut short.
    needed = np.fmin(depths_m[::2], depths_m[1::2]) / camera.focal_px / metres_per_pixel
    count = int(np.cumprod(needed <= _MAX_ENLARGEMENT * _FURTHEST_ENLARGEMENTS).sum())
    bands, start = [], 0
    for end in range(1, count):
        if end == count - 1 or needed[start] * _BAND_DEPTH_RATIO < min(needed[end + 1], 2 * _MAX_ENLARGEMENT):
            scale = within_limits(math.sqrt(needed[start] * needed[end]), camera.width_px, camera.height_px)
            bands.append(Band(int(rows_px[end]), int(rows_px[start]), scale))
            start = end
    return bands


def within_limits(scale: float, width_px: int, height_px: int) -> float:
    """The nearest scale that makes the frame neither tiny nor huge."""
    largest = min(_MAX_ENLARGEMENT, max(math.sqrt(_MAX_ENLARGED_PIXELS / (width_px * height_px)), 1.0))
    return min(max(scale, _MIN_SIDE_PX / max(width_px, height_px)), largest)
