"""One drone's run of looks at one person, who may be still or on the move."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from skysweep.geo.earth import Position, distance_m, offset_to_position, position_to_offset
from skysweep.geo.view import Fix
from skysweep.incidents.looks import Look

FRESH_S = 8.0
"""Within this time a drone's errors stay the same. Later, it has turned round and they differ."""

_RECENT_POINTS = 8
_TRAIL_POINTS = 100
_TRAIL_STEP_M = 2.5

_MOVING_AT_FIRST = 0.25
_WALKING_M_S = 1.2
_SEEMING_M_S = 0.25
"""Errors of height and heading make a still person seem to move at about this speed."""

_SET_OFF_CHANCE = 0.05
_STOP_CHANCE = 0.15
_SWERVE_M_S, _SWERVE_S, _WANDER_M_S = 0.6, 3.0, 0.12
_LONGEST_FORECAST_S = 120.0


class Point(NamedTuple):
    time: float
    position: Position


class Forecast(NamedTuple):
    """Where someone is at some time if they are still, and if they are on the move."""

    still: Position
    still_m2: float
    moved: Position
    moved_m2: float
    moving: float
    """The chance of the second."""


class Track(BaseModel):
    """Positions are as this drone measures them, with its bias left in."""

    drone: str
    reference: str
    caveats: tuple[str, ...] = ()
    bias_m: float
    noise_m: float
    strength: float = 0.0
    """The sum of its sightings' scores."""
    recent: list[Point] = []
    trail: list[Point] = []
    position: Position
    moving: float = _MOVING_AT_FIRST
    """The chance that the person is on the move."""
    velocity_m_s: tuple[float, float] = (0.0, 0.0)
    velocity_variance: float = 1.6**2

    @classmethod
    def begin(cls, look: Look, fix: Fix) -> "Track":
        """A track with no sighting in it yet."""
        return cls(drone=look.recording.drone, reference=look.whereabouts.reference, **fix._asdict())

    @property
    def time(self) -> float:
        return self.recent[-1].time

    @property
    def weight(self) -> float:
        """Its say in the incident's position. Bias outlasts any number of looks, so strength is capped."""
        return min(self.strength, 1.5) / self.bias_m**2

    def continues_in(self, look: Look) -> bool:
        """Whether the look is by the same drone, soon enough to share this track's bias."""
        same = (self.drone, self.reference) == (look.recording.drone, look.whereabouts.reference)
        return same and -1 <= look.time - self.time <= FRESH_S

    def forecast(self, time: float) -> Forecast:
        moving = _SET_OFF_CHANCE + self.moving * (1 - _SET_OFF_CHANCE - _STOP_CHANCE)
        still_m2 = self.noise_m**2 * (0.5 + 1 / len(self.recent))
        start = self.recent[-1]
        if time < start.time:  # Older footage, such as a memory card's: go from where they were then.
            start = min([*self.trail, start], key=lambda point: abs(point.time - time))
            moving = max(moving, 0.5 if len(self.trail) > 2 else 0)
        elapsed_s = time - start.time
        ahead_s = min(max(elapsed_s, -_LONGEST_FORECAST_S), _LONGEST_FORECAST_S)
        moved = offset_to_position(
            start.position, self.velocity_m_s[0] * ahead_s, self.velocity_m_s[1] * ahead_s
        )
        # Someone who has been still may set off in any direction.
        speed_variance = self.velocity_variance + _WANDER_M_S**2 + (1 - self.moving) * _WALKING_M_S**2
        swerve_m = _SWERVE_M_S * min(abs(elapsed_s), _SWERVE_S)
        moved_m2 = self.noise_m**2 + swerve_m**2 + speed_variance * elapsed_s**2
        return Forecast(self.position, still_m2, moved, moved_m2, moving)

    def extend(self, look: Look, fix: Fix, score: float) -> None:
        self.strength += score
        self.bias_m += (fix.bias_m - self.bias_m) * score / self.strength
        self.noise_m, self.caveats = fix.noise_m, look.whereabouts.caveats
        point = Point(look.time, fix.position)
        # Looks close in time add little, and would crowd out those that show a speed.
        crowding = len(self.recent) > 1 and look.time - self.recent[-2].time < 0.9
        self.recent = sorted([*(self.recent[:-1] if crowding else self.recent), point])[-_RECENT_POINTS:]
        if not self.trail or distance_m(self.trail[-1].position, fix.position) >= _TRAIL_STEP_M:
            self.trail = [*self.trail, point]
            if len(self.trail) > _TRAIL_POINTS:
                self.trail = self.trail[::2]
        self._fit()

    def _fit(self) -> None:
        """A straight line through the recent points, and whether it beats standing still."""
        newest = self.recent[-1]
        times_s = np.array([point.time - newest.time for point in self.recent])
        points_m = np.array([position_to_offset(newest.position, point.position) for point in self.recent])
        centred_s, mean_m = times_s - times_s.mean(), points_m.mean(0)
        precision, pull = centred_s @ centred_s / self.noise_m**2, centred_s @ points_m / self.noise_m**2

        def log_evidence(speed_m_s: float) -> float:
            return float(
                0.5 * pull @ pull / (precision + speed_m_s**-2) - math.log(1 + precision * speed_m_s**2)
            )

        log_odds = log_evidence(_WALKING_M_S) - log_evidence(_SEEMING_M_S)
        log_odds += math.log(_MOVING_AT_FIRST / (1 - _MOVING_AT_FIRST))
        self.moving = 0.5 + 0.5 * math.tanh(log_odds / 2)
        self.velocity_variance = float(1 / (precision + 1.6**-2))
        east_m_s, north_m_s = (pull * self.velocity_variance).tolist()
        self.velocity_m_s = east_m_s, north_m_s
        self.position = offset_to_position(newest.position, *((1 - self.moving) * mean_m))
