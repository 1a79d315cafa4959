"""How often one recording is looked at, given what its last look showed."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from skysweep.core.settings.search import SearchSettings
from skysweep.geo.earth import distance_m
from skysweep.geo.view import Fix
from skysweep.search.incidents.looks import Look

_SLACK = 1.25
"""A keyframe decodes alone, so one that comes this much late is worth waiting for."""

# These three say how many times the usual interval may pass between looks.
_QUIET = 2.0
_MOST_WHILE_FOLLOWING = 1.7
"""At a longer interval, the tracker would not join a walker's sightings."""
_MOST = 3.6

_USUAL_PIXELS = 1100 * 620
"""What the detector sees of a frame from about 35 m. A wider view stretches the intervals."""
# A weak sighting earns closer looks: one from the first score, and five from the second.
_FAINT_SCORE, _FAIR_SCORE = 0.2, 0.4
_FAINT_TRIES, _FAIR_TRIES = 1, 5
_SAME_PERSON_M = 1.0


class _Seen(NamedTuple):
    fix: Fix
    tries: int
    """How many looks in a row have shown it."""
    best: float


class Pace:
    """Looks come slowly over clear, empty ground, and quickly where a sighting needs settling."""

    def __init__(self, settings: SearchSettings, learned: Mapping[str, float] | None = None) -> None:
        self.eagerness = 1.0
        """Up to 2, at which empty ground is looked at as often as doubtful ground."""
        self._settings = settings
        self._seen: list[_Seen] = []
        learned = learned or {}
        self._doubtful, self._following = bool(learned.get("doubtful")), bool(learned.get("following"))
        self._watchful, self._stretch = bool(learned.get("watchful", True)), learned.get("stretch", 1.0)

    @property
    def learned(self) -> dict[str, float]:
        flags = {"doubtful": self._doubtful, "following": self._following, "watchful": self._watchful}
        return {name: float(flag) for name, flag in flags.items()} | {"stretch": self._stretch}

    @property
    def longest_s(self) -> float:
        """The most time between this look and the next."""
        quiet = 1.0 if self._watchful else max(_QUIET / self.eagerness, 1.0)
        most = _MOST_WHILE_FOLLOWING if self._following else _MOST
        return self._settings.look_interval_s * _SLACK * min(quiet * self._stretch, most)

    @property
    def furthest_share(self) -> float:
        """The most that the view may move until the next look, as a share of itself."""
        return 1 / (self._settings.looks_per_spot + self._doubtful)

    def follow(self, look: Look, pixels: float | None) -> None:
        """Take in a look. `pixels` is how many the detector saw, where telemetry set the scale."""
        before, self._seen = self._seen, []
        self._doubtful = self._following = False
        for score, fix in ((each.score, each.fix) for each in look.sightings if each.score >= _FAINT_SCORE):
            beside = [
                each
                for each in before
                if fix and distance_m(each.fix.position, fix.position) < _SAME_PERSON_M
            ]
            tries = 1 + max((each.tries for each in beside), default=0)
            best = max([score, *(each.best for each in beside)])
            if best >= self._settings.alert_confidence:
                self._following |= not beside  # The person is new, or has moved.
            else:
                self._doubtful |= tries <= (_FAIR_TRIES if best >= _FAIR_SCORE else _FAINT_TRIES)
            if fix:
                self._seen.append(_Seen(fix, tries, best))
        self._watchful = self._doubtful or self._following or pixels is None or bool(look.weather.conditions)
        # From high up, a look takes in more ground, which anyone then needs longer to cross.
        self._stretch = max(math.sqrt((pixels or 0) / _USUAL_PIXELS), 1.0)
