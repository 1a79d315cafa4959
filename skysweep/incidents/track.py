"""Where one person was through one drone's run of looks, and whether they were on the move."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from skysweep.geo.earth import Position, distance_m, offset_to_position, position_to_offset
from skysweep.geo.view import Fix, Slips

MOVING_AT_FIRST = 0.25
WALKING_M_S = 1.1
"""The standard deviation, on each axis, of the velocity of someone on the move."""

_RECENT_POINTS = 8
_TRAIL_POINTS = 100
_TRAIL_STEP_M = 2.5
_BOX_NOISE_M = 0.25
_SEEMING_SPEED = 0.55
"""A still person seems to move as errors of height play out: this many times the noise, each second."""


class Point(NamedTuple):
    time: float
    position: Position
    noise_m: float


class Track(Struct, kw_only=True):
    """Positions are as this drone measures them, with its bias left in."""

    position: Position
    bias_m: float
    warp_m: float = 0.0
    """The part of the bias that differs from one place in the picture to another."""
    recent: list[Point] = []
    """Carried along with the ground, so that only the person's own movement shows in them."""
    expected: Position
    """Where the last look puts them, by the recent points."""
    resting: Position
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
        """With the fix not yet added."""
        return cls(position=fix.position, expected=fix.position, resting=fix.position, bias_m=fix.bias_m)

    @property
    def time(self) -> float:
        return self.recent[-1].time

    def nearest_point(self, time: float) -> Point:
        newest = self.recent[-1]._replace(position=self.position)
        return min([*self.trail, newest], key=lambda point: abs(point.time - time))

    def step_noise_m(self, fix: Fix) -> float:
        """How far from `expected` a still person's next fix may be."""
        # In a glancing view, the ground a few metres off slips quite differently.
        glancing_m = max(2.5 * (fix.noise_m - 0.6), 0)
        if self.slip_error_m is None:
            return max(fix.noise_m, glancing_m)
        return math.hypot(_BOX_NOISE_M, self.slip_error_m, glancing_m)

    def carry(self, slips: Slips | None) -> bool:
        """Follow the ground into a new look; whether that changed anything."""
        if self.slip_error_m is None:
            return False
        if slips is None:
            self.slip_error_m = None
            return True
        east_m, north_m, doubt_m = slips.near(self.expected)
        self.slip_error_m = math.hypot(self.slip_error_m, doubt_m)
        self.expected = offset_to_position(self.expected, east_m, north_m)
        self.recent = [
            p._replace(position=offset_to_position(p.position, east_m, north_m)) for p in self.recent
        ]
        return True

    def extend(self, time: float, fix: Fix) -> None:
        point = Point(time, fix.position, self.step_noise_m(fix))
        if len(self.recent) == 1:  # A first point's noise is that of the step away from it.
            self.recent = [self.recent[0]._replace(noise_m=point.noise_m)]
        # Looks close in time add little, and would crowd out those that show a speed.
        crowding = len(self.recent) > 1 and time - self.recent[-2].time < 0.9
        self.recent = sorted([*(self.recent[:-1] if crowding else self.recent), point])[-_RECENT_POINTS:]
        self.slip_error_m = 0.0
        self._fit()
        self._rest(fix)
        if not self.trail or (
            self.moving > 0.5 and distance_m(self.trail[-1].position, fix.position) >= _TRAIL_STEP_M
        ):
            self.trail = [*self.trail[:: 1 if len(self.trail) < _TRAIL_POINTS else 2], point]

    def _fit(self) -> None:
        """A straight line through the recent points, and whether it beats standing still."""
        newest = self.recent[-1]
        weights = np.array([point.noise_m**-2 for point in self.recent])
        times_s = np.array([point.time - newest.time for point in self.recent])
        points_m = np.array([position_to_offset(newest.position, point.position) for point in self.recent])
        mean_s, mean_m = weights @ times_s / weights.sum(), weights @ points_m / weights.sum()
        precision, pull = weights @ (times_s - mean_s) ** 2, weights * (times_s - mean_s) @ points_m
        self.noise_m = float(weights.mean() ** -0.5)
        seeming = (_SEEMING_SPEED * self.noise_m) ** 2

        def log_evidence(variance: float) -> float:
            return float(0.5 * pull @ pull / (precision + 1 / variance) - math.log(1 + precision * variance))

        log_odds = log_evidence(seeming + WALKING_M_S**2) - log_evidence(seeming)
        self.moving = 0.5 + 0.5 * math.tanh(
            (log_odds + math.log(MOVING_AT_FIRST / (1 - MOVING_AT_FIRST))) / 2
        )
        variance = float(1 / (precision + 1 / (seeming + 2 * WALKING_M_S**2)))
        velocity_m_s = pull * variance
        self.velocity_m_s = float(velocity_m_s[0]), float(velocity_m_s[1])
        self.velocity_variance = variance + seeming
        on_line_m = (mean_m - velocity_m_s * mean_s) / 2  # Halfway to the newest point, in case they turn.
        self.expected = offset_to_position(newest.position, *(mean_m + self.moving * (on_line_m - mean_m)))

    def _rest(self, fix: Fix) -> None:
        """Average the fix in as far as the person is still, with more say for a steeper view."""
        if self.moving > 0.9:
            self.resting_weight = 0.0
        self.resting_weight += fix.bias_m**-4
        share = fix.bias_m**-4 / self.resting_weight
        self.resting = _toward(self.resting, fix.position, share)
        self.position = _toward(self.resting, self.expected, self.moving)
        self.bias_m += share * (fix.bias_m - self.bias_m)
        self.warp_m += share * (fix.noise_m - self.warp_m)


def _toward(start: Position, end: Position, share: float) -> Position:
    east_m, north_m = position_to_offset(start, end)
    return offset_to_position(start, share * east_m, share * north_m)
