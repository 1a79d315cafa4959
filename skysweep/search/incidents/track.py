"""One person's position over one run of sightings, and whether they were on the move."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.geo.plane import Plane
from skysweep.geo.view import Fix, Slips

MOVING_AT_FIRST = 0.25
SEEMS_TO_MOVE = MOVING_AT_FIRST + 0.05
WALKING_M_S = 1.1
"""The standard deviation, on each axis, of the velocity of someone on the move."""

_RECENT_POINTS = 8
_NEAREST_SPOTS = 4
_TO_VECTORS = np.array([1, 1j])
_TRAIL_POINTS = 100
_TRAIL_STEP_M = 2.5
_BOX_NOISE_M = 0.25
_STRAY_NOISES = 2.5
_STRIDE_M = 1.5
_SEEMING_SPEED = 0.55
"""A still person seems to move as errors of height play out: this many times the noise, each second."""


class Point(NamedTuple):
    time: float
    position: Position


class Deviation(NamedTuple):
    """How far a sighting is from where its run leads, in metres or else in pixels."""

    distance: float
    noise: float
    """How far the boxes of something that keeps its course may stray."""
    stride: float
    """How far someone can get between two frames by setting off or turning."""
    elapsed_s: float


class Track(Struct, kw_only=True, array_like=True, gc=False):
    """Positions are as this drone measures them, with its bias left in."""

    position: Position
    bias_m: float
    warp_m: float = 0.0
    """The part of the bias that differs from one place in the picture to another."""
    origin: Position
    recent: list[tuple[float, float, float, float]] = []
    """The time, metres east and north of `origin`, and noise of the latest fixes.

    They are carried along with the ground, so that only the person's own movement shows in them.
    """
    expected: Position
    """Where the last look puts them, by the recent points."""
    resting_m: tuple[float, float] = (0.0, 0.0)
    resting_weight: float = 0.0
    """The mean of the sightings since they last moved, and its weight."""
    trail: list[Point] = []
    moving: float = MOVING_AT_FIRST
    """The chance that the person is on the move."""
    velocity_m_s: tuple[float, float] = (0.0, 0.0)
    velocity_variance: float = 0.0
    noise_m: float = 0.0
    slip_error_m: float | None = None
    """How well the ground has been followed since the last sighting; None if it has not."""

    @classmethod
    def at(cls, fix: Fix) -> "Track":
        """Start an empty track at the fix. The caller adds the fix itself, with `extend`."""
        return cls(position=fix.position, expected=fix.position, origin=fix.position, bias_m=fix.bias_m)

    @property
    def time(self) -> float:
        return self.recent[-1][0]

    def nearest_point(self, time: float) -> Point:
        newest = Point(self.time, self.position)
        return min([*self.trail, newest], key=lambda point: abs(point.time - time))

    def step_noise_m(self, fix: Fix) -> float:
        """How far from `expected` a still person's next fix may be."""
        # In a glancing view, the ground a few metres off slips quite differently.
        glancing_m = max(2.5 * (fix.noise_m - 0.6), 0)
        if self.slip_error_m is None:
            return max(fix.noise_m, glancing_m)
        return math.hypot(_BOX_NOISE_M, self.slip_error_m, glancing_m)

    def deviation(self, time: float, fix: Fix) -> Deviation:
        """Measure from where the person stood or where they would have walked to, whichever is nearer."""
        gap_m, elapsed_s = Plane(self.expected).point(fix.position), time - self.time
        ahead_m = complex(*self.velocity_m_s) * elapsed_s if self.moving > SEEMS_TO_MOVE else 0
        noise_m = _STRAY_NOISES * math.hypot(self.step_noise_m(fix), self.noise_m)
        return Deviation(min(abs(gap_m), abs(gap_m - ahead_m)), noise_m, _STRIDE_M, elapsed_s)

    def carry(self, east_m: float, north_m: float, doubt_m: float) -> None:
        """Shift the track by as much as the ground seems to have moved since the last frame."""
        self.slip_error_m = math.hypot(self.slip_error_m or 0.0, doubt_m)
        self.expected = offset_to_position(self.expected, east_m, north_m)
        self.recent = [
            (time, east + east_m, north + north_m, noise) for time, east, north, noise in self.recent
        ]

    def extend(self, time: float, fix: Fix) -> None:
        plane, noise_m = Plane(self.origin), self.step_noise_m(fix)
        point_m = plane.point(fix.position)
        if len(self.recent) == 1:  # A first point's noise is that of the step away from it.
            self.recent = [(*self.recent[0][:3], noise_m)]
        # Looks close in time add little, and would crowd out those that show a speed.
        if len(self.recent) > 1 and time - self.recent[-2][0] < 0.9:
            self.recent.pop()
        self.recent = sorted([*self.recent, (time, point_m.real, point_m.imag, noise_m)])[-_RECENT_POINTS:]
        self.slip_error_m = 0.0
        expected_m = self._fit()
        resting_m = self._rest(fix, point_m)
        self.expected = plane.position(expected_m)
        self.position = plane.position(resting_m + self.moving * (expected_m - resting_m))
        if not self.trail or (
            self.moving > 0.5 and distance_m(self.trail[-1].position, fix.position) >= _TRAIL_STEP_M
        ):
            self.trail = [
                *self.trail[:: 1 if len(self.trail) < _TRAIL_POINTS else 2],
                Point(time, fix.position),
            ]

    def _fit(self) -> complex:
        """Estimate the position from a line through the recent points, if that beats standing still."""
        now = self.time
        total = sum_s = sum_s2 = 0.0
        sum_m = sum_m_s = 0j
        for time, east_m, north_m, noise_m in self.recent:
            weight, time_s = 1 / (noise_m * noise_m), time - now
            weighted_m = weight * complex(east_m, north_m)
            total += weight
            sum_s += weight * time_s
            sum_s2 += weight * time_s * time_s
            sum_m += weighted_m
            sum_m_s += weighted_m * time_s
        mean_s, mean_m = sum_s / total, sum_m / total
        precision, pull = sum_s2 - mean_s * sum_s, sum_m_s - mean_s * sum_m
        self.noise_m = math.sqrt(len(self.recent) / total)
        seeming = (_SEEMING_SPEED * self.noise_m) ** 2

        def log_evidence(variance: float) -> float:
            return 0.5 * abs(pull) ** 2 / (precision + 1 / variance) - math.log(1 + precision * variance)

        log_odds = log_evidence(seeming + WALKING_M_S**2) - log_evidence(seeming)
        self.moving = 0.5 + 0.5 * math.tanh(
            (log_odds + math.log(MOVING_AT_FIRST / (1 - MOVING_AT_FIRST))) / 2
        )
        variance = 1 / (precision + 1 / (seeming + 2 * WALKING_M_S**2))
        velocity_m_s = pull * variance
        self.velocity_m_s, self.velocity_variance = (velocity_m_s.real, velocity_m_s.imag), variance + seeming
        # The estimate goes halfway to the newest point, in case the person is turning.
        on_line_m = (mean_m - velocity_m_s * mean_s + complex(*self.recent[-1][1:3])) / 2
        return mean_m + self.moving * (on_line_m - mean_m)

    def _rest(self, fix: Fix, point_m: complex) -> complex:
        """Add the fix to the mean resting position. A steeper view has less bias, and so more weight."""
        if self.moving > 0.9:
            self.resting_weight = 0.0
        self.resting_weight += fix.bias_m**-4
        share = fix.bias_m**-4 / self.resting_weight
        resting_m = (1 - share) * complex(*self.resting_m) + share * point_m
        self.resting_m = resting_m.real, resting_m.imag
        self.bias_m += share * (fix.bias_m - self.bias_m)
        self.warp_m += share * (fix.noise_m - self.warp_m)
        return resting_m


class PixelTrack(Struct):
    """Where in the picture an unlocated incident was last seen."""

    incident: int
    run: str
    video_time_s: float
    pixel: tuple[float, float]
    ground_pixel: tuple[float, float]
    """Where the ground that they stood on is now."""
    size_px: float
    score: float
    velocity_px_s: tuple[float, float] = (0.0, 0.0)
    """The person's velocity relative to the ground in the picture."""


def carry(tracks: Sequence[Track], slips: Slips) -> None:
    """Move tracks as the ground has slipped since the last look, each by the spots nearest to it."""
    if tracks:
        spots_m, moves_m = slips.spots_m @ _TO_VECTORS, slips.moves_m @ _TO_VECTORS
        gaps_m = Plane(slips.origin).points([track.expected for track in tracks])[:, None] - spots_m
        for track, near_m in zip(
            tracks, moves_m[np.abs(gaps_m).argsort()[:, :_NEAREST_SPOTS]].tolist(), strict=True
        ):
            mean_m = sum(near_m) / len(near_m)
            doubt_m = math.hypot(*[abs(each - mean_m) for each in near_m]) / math.sqrt(len(near_m)) / 2
            track.carry(mean_m.real, mean_m.imag, doubt_m)
