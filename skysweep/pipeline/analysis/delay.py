"""How late a live video arrives, from how its motion lines up with the poses."""

from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from skysweep.footage.video.motion import Motion
from skysweep.geo.camera import Camera, Points
from skysweep.geo.earth import position_to_offset

_DELAYS_S = np.arange(0.0, 8.01, 0.2)

_USUAL_DELAY_S, _USUAL_SPREAD_S = 2.5, 2.0
_HEIGHT_FACTORS = np.geomspace(0.33, 3, 21)
_MEMORY = 0.995
_LEAST_ERROR_S = 0.2
_MAX_COST = 4.0
_SPOTS = 10

CameraAt = Callable[[float], Camera | None]


class DelayEstimator:
    """Steady flight looks the same at any delay; a turn or a change of speed settles it."""

    def __init__(self, learned: Mapping[str, float] | None = None) -> None:
        """It goes on from what another has `learned`, if given."""
        learned = learned or {}
        delay_s, error_s = learned.get("delay_s", _USUAL_DELAY_S), learned.get("error_s", _USUAL_SPREAD_S)
        self._log_prior = -0.5 * ((_DELAYS_S - delay_s) / error_s) ** 2
        self._costs = np.zeros((len(_DELAYS_S), len(_HEIGHT_FACTORS)))
        self._waiting: deque[tuple[float, float, Motion]] = deque(maxlen=8)
        self.delay_s = learned.get("delay_s", 0.0)
        self.error_s = 0.0
        self.revision = int(learned.get("revision", 0))
        """Counts changes of `delay_s`, each of which moves every position."""
        self._estimate()

    @property
    def learned(self) -> dict[str, float]:
        return {"delay_s": self.delay_s, "error_s": self.error_s, "revision": self.revision}

    def add(self, before_at: float, after_at: float, motion: Motion) -> None:
        """Note the motion between the frames that arrived at these Unix times."""
        step = max(len(motion.before) // _SPOTS, 1)
        self._waiting.append((before_at, after_at, Motion(motion.before[::step], motion.after[::step])))

    def update(self, camera_at: CameraAt, poses_until: float) -> None:
        """Use the motion for which the poses have now come."""
        while self._waiting and self._waiting[0][1] <= poses_until:
            before_at, after_at, motion = self._waiting.popleft()
            costs = [_costs(camera_at(before_at - d), camera_at(after_at - d), motion) for d in _DELAYS_S]
            if all(each is not None for each in costs):
                self._costs = _MEMORY * self._costs + np.array(costs)
                self._estimate()

    def _estimate(self) -> None:
        # Neighbouring looks share their errors, so their evidence is halved.
        chances = np.exp(self._log_prior[:, None] - 0.5 * (self._costs - self._costs.min())).sum(1)
        mean_s = float(np.average(_DELAYS_S, weights=chances))
        spread_s = float(np.sqrt(np.average((_DELAYS_S - mean_s) ** 2, weights=chances)))
        if abs(mean_s - self.delay_s) > max(0.7 * spread_s, _LEAST_ERROR_S):
            self.delay_s, self.revision = mean_s, self.revision + 1
        self.error_s = float(np.linalg.norm([spread_s, mean_s - self.delay_s, _LEAST_ERROR_S]))


def _costs(before: Camera | None, after: Camera | None, motion: Motion) -> Points | None:
    """How far apart two frames put the same spots on the ground, for each factor on the height."""
    if before is None or after is None:
        return None
    flown_m = np.array(position_to_offset(before.position, after.position))
    swept_m = after.pixel_to_ground(motion.after) - before.pixel_to_ground(motion.before)
    misses_m = np.linalg.norm(flown_m / _HEIGHT_FACTORS[:, None, None] + swept_m, axis=-1)
    # The allowance comes from the picture alone, so that it is the same for every delay.
    moved_m = (
        np.median(np.linalg.norm(motion.after - motion.before, axis=1)) * after.height_m / after.focal_px
    )
    allowed_m = 0.02 * after.height_m + 0.1 * moved_m
    costs: Points = np.minimum(0.5 * (np.nan_to_num(misses_m, nan=1e9) / allowed_m) ** 2, _MAX_COST).mean(1)
    return costs
