"""What a person is doing, from their speed over the ground and from closer looks at their pictures."""

import math
from collections.abc import Sequence
from typing import Literal

from skysweep.search.incidents.run import Run
from skysweep.vision.types import POSTURES

Activity = Literal["standing", "sitting", "lying", "waving", "handshaking", "walking", "running", "unknown"]

URGENT: tuple[Activity, ...] = "lying", "waving"
SURE = 0.6

_RUNNING_M_S = 2.2
_CURRENT_S = 60.0
"""A posture seen this long before the last sighting may no longer hold."""

_WAVING_CHANGE = 0.005


def activity(runs: Sequence[Run], velocity_m_s: tuple[float, float] | None) -> Activity:
    if velocity_m_s:
        return "running" if math.hypot(*velocity_m_s) >= _RUNNING_M_S else "walking"
    since = max((run.last_seen for run in runs), default=0.0) - _CURRENT_S
    seen = [run.posture for run in runs if run.posture and run.posture.chances and run.last_seen >= since]
    if not seen:
        return "unknown"
    looks = sum(each.looks for each in seen)
    chance = {
        name: sum(each.looks * each.chances[index] for each in seen) / looks
        for index, name in enumerate(POSTURES)
    }
    on_foot = chance["upright"] + chance["waving"] + chance["handshaking"]
    if on_foot >= SURE and any(each.change >= _WAVING_CHANGE for each in seen):
        return "waving"
    candidates: tuple[Activity, ...] = "lying", "sitting", "handshaking"
    return next(
        (name for name in candidates if chance[name] >= SURE), "standing" if on_foot >= SURE else "unknown"
    )
