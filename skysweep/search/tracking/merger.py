"""Merges looks into incidents, each look once and all of it or none."""

from collections.abc import Iterator

from skysweep.core.settings.search import SearchSettings
from skysweep.geo.plane import Plane
from skysweep.search.incidents.examination import GLIMPSES_KEPT_S
from skysweep.search.incidents.looks import Look
from skysweep.search.store.merges import MergeTransaction, Neighbourhood
from skysweep.search.store.store import Store
from skysweep.search.tracking.merging import Merge
from skysweep.search.tracking.replacing import replace_earlier_runs

_MARGIN_M = 10.0
_WALKED_M = 150.0
"""How far from their last sighting someone on the move is looked for."""


class Merger:
    """Any number may share a store: a merge starts again if what it read has changed meanwhile."""

    def __init__(
        self, store: Store, settings: SearchSettings, glimpses_kept_s: int | None = GLIMPSES_KEPT_S
    ) -> None:
        """If `glimpses_kept_s` is None, the glimpses stay until `Examiner.finish`."""
        self._store, self._settings, self._glimpses_kept_s = store, settings, glimpses_kept_s

    def merge(self, look: Look) -> None:
        """Count a look in, unless this frame of this drone's recording has been counted before."""
        near = _neighbourhood(look)

        def attempt(stored: MergeTransaction, new_ids: Iterator[int]) -> None:
            stored.drone.add(look)
            merge = Merge(look, self._settings.alert_confidence, new_ids.__next__)
            if near:
                merge.located(stored.nearby)
            stored.pixel_tracks = merge.unlocated(stored.pixel_tracks, stored.homes)
            for home in replace_earlier_runs(merge, stored.home):
                stored.save_homes(home)
            merge.finish()
            stored.save(look, merge, self._glimpses_kept_s)

        self._store.merges.once(look, near, attempt)


def _neighbourhood(look: Look) -> Neighbourhood | None:
    """A circle round every incident that the look could have seen, with room for the drones' biases."""
    fixes = [sighting.fix for sighting in look.sightings if sighting.fix]
    places = [*look.location.footprint, *(fix.position for fix in fixes)]
    if not places:
        return None
    plane = Plane(places[0])
    places_m = [plane.point(place) for place in places]
    easts_m, norths_m = [each.real for each in places_m], [each.imag for each in places_m]
    centre_m = complex(min(easts_m) + max(easts_m), min(norths_m) + max(norths_m)) / 2
    margin_m = _MARGIN_M + 4 * max((fix.bias_m for fix in fixes), default=0)
    radius_m = max(abs(each - centre_m) for each in places_m) + min(margin_m, _WALKED_M)
    return Neighbourhood(plane.position(centre_m), radius_m, radius_m + _WALKED_M)
