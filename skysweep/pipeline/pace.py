"""How often one recording is looked at, given what its last look showed."""

from skysweep.geo.earth import distance_m
from skysweep.incidents.looks import Look, Sighting
from skysweep.settings.search import SearchSettings

_SLACK = 1.25
"""A keyframe decodes alone, so one that comes this much late is worth waiting for."""

_QUIET = 2.0
"""Over clear, empty ground, looks may be this many times further apart."""

_MOST_STRETCH = 1.6
_DOUBTFUL_SCORE = 0.2
_SAME_PERSON_M = 1.0


class Pace:
    """Looks come slowly over clear, empty ground, and quickly where a weak sighting needs settling."""

    def __init__(self, settings: SearchSettings) -> None:
        self.eagerness = 1.0
        """Up to 2, at which empty ground is looked at as often as doubtful ground."""
        self._settings = settings
        self._sure: list[Sighting] = []
        self._doubtful, self._watchful, self._stretch = False, True, 1.0

    @property
    def longest_s(self) -> float:
        """The most time between this look and the next."""
        quiet = 1.0 if self._watchful else max(_QUIET / self.eagerness, 1.0)
        return self._settings.look_interval_s * _SLACK * quiet * self._stretch

    @property
    def furthest_share(self) -> float:
        """The most that the view may move until the next look, as a share of itself."""
        return 1 / (self._settings.looks_per_spot + self._doubtful)

    def follow(self, look: Look, scale: float | None) -> None:
        """Take in a look. `scale` is its resizing, where telemetry gave one."""
        sure = [each for each in look.sightings if each.score >= self._settings.alert_confidence]
        self._doubtful = any(
            _DOUBTFUL_SCORE <= each.score < self._settings.alert_confidence
            and not any(_is_beside(each, other) for other in self._sure)
            for each in look.sightings
        )
        self._watchful = self._doubtful or scale is None or bool(look.weather.conditions)
        # From high up, a look takes in more ground, which anyone then needs longer to cross.
        self._stretch = min(max(scale or 1.0, 1.0), _MOST_STRETCH)
        self._sure = sure


def _is_beside(one: Sighting, other: Sighting) -> bool:
    return bool(one.fix and other.fix and distance_m(one.fix.position, other.fix.position) < _SAME_PERSON_M)
