"""One drone's run of looks at one person, who may be still or on the move."""

import numpy as np
from pydantic import BaseModel

from skysweep.geo.camera import Points
from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.geo.locate import Fix
from skysweep.incidents.looks import Look

FRESH_S = 8.0
"""Within this time a drone's errors stay the same. Later, it has turned round and they differ."""

_DRIFT_M2_A_SECOND = 0.03
_UNKNOWN_SPEED_M_S = 1.6
_SPEED_CHANGE_M_S = 0.7
_MOVING_AT_FIRST = 0.25
_SWITCH_CHANCE = 0.04


def density(offsets_m: Points, variance_m2: Points | float) -> Points:
    """A round Gaussian's density a square metre, at rows of east and north."""
    result: Points = np.exp(-0.5 * (offsets_m**2).sum(-1) / variance_m2) / (2 * np.pi * variance_m2)
    return result


class Track(BaseModel):
    """Positions are as this drone measures them, with its bias left in."""

    drone: str
    recording: str
    time: float
    position: Position
    variance_m2: float
    bias_m: float
    strength: float
    """The sum of its sightings' scores."""
    moving: float = _MOVING_AT_FIRST
    """The chance that the person is on the move."""
    velocity_m_s: tuple[float, float] | None = None

    @classmethod
    def begin(cls, look: Look, fix: Fix, score: float) -> "Track":
        return cls(
            drone=look.recording.drone,
            recording=look.recording.id,
            time=look.time,
            position=fix.position,
            variance_m2=fix.noise_m**2,
            bias_m=fix.bias_m,
            strength=score,
        )

    @property
    def weight(self) -> float:
        """Its say in the incident's position. Bias outlasts any number of looks, so strength is capped."""
        return min(self.strength, 1.5) / self.bias_m**2

    def continues_in(self, look: Look) -> bool:
        """Whether the look is by the same drone, soon enough to share this track's bias."""
        return self.drone == look.recording.drone and abs(look.time - self.time) <= FRESH_S

    def still_density(self, offsets_m: Points, variance_m2: Points | float, time: float) -> Points:
        """The density of a sighting at each offset from the track with the person still, times that chance."""
        return (1 - self.moving) * density(offsets_m, variance_m2 + self._drifted_m2(time))

    def moving_density(self, offsets_m: Points, variance_m2: Points | float, time: float) -> Points:
        """As `still_density`, with the person on the move."""
        elapsed_s = time - self.time
        ahead_m = np.multiply(self.velocity_m_s or (0.0, 0.0), np.clip(elapsed_s, -FRESH_S, FRESH_S))
        speed_m_s = _UNKNOWN_SPEED_M_S if self.velocity_m_s is None else _SPEED_CHANGE_M_S
        spread_m2 = variance_m2 + 2 * self.variance_m2 + (speed_m_s * elapsed_s) ** 2
        return self.moving * density(offsets_m - ahead_m, spread_m2)

    def extend(self, look: Look, fix: Fix, score: float) -> None:
        """Average a sighting in, as far as the person is still; follow it, as far as they move."""
        self.strength += score
        self.bias_m += (fix.bias_m - self.bias_m) * score / self.strength
        elapsed_s = look.time - self.time
        if elapsed_s < 0:  # Late footage says nothing new about where they are now.
            return
        step_m, noise_m2 = np.array(position_to_offset(self.position, fix.position)), fix.noise_m**2
        still = float(self.still_density(step_m, noise_m2, look.time))
        moved = float(self.moving_density(step_m, noise_m2, look.time))
        moving = (moved + 1e-30) / (moved + still + 1e-30)
        before_m2 = self._drifted_m2(look.time)
        gain = moving + (1 - moving) * before_m2 / (before_m2 + noise_m2)
        # Over a short time, noise would pass for great speed.
        trust = elapsed_s / (elapsed_s + 0.4)
        velocity_m_s = moving * step_m / (elapsed_s + 0.4) + (1 - trust) * np.array(
            self.velocity_m_s or (0, 0)
        )
        self.velocity_m_s = float(velocity_m_s[0]), float(velocity_m_s[1])
        self.position = offset_to_position(self.position, *(gain * step_m))
        self.variance_m2 = gain * noise_m2
        self.moving = _SWITCH_CHANCE + moving * (1 - 2 * _SWITCH_CHANCE)
        self.time, self.recording = look.time, look.recording.id

    def _drifted_m2(self, time: float) -> float:
        return self.variance_m2 + _DRIFT_M2_A_SECOND * min(abs(time - self.time), FRESH_S)
