"""Puts the runs of a file's new edition in the place of the last one's, so that numbers and verdicts stay."""

from collections.abc import Callable

from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.looks import Sighting
from skysweep.search.incidents.run import Run
from skysweep.search.incidents.track import Track
from skysweep.search.tracking.merging import Merge


def replace_earlier_runs(merge: Merge, load: Callable[[int, str], Incident | None]) -> list[Incident]:
    """Call this once the look's sightings are in runs. Returns the incidents that were edited or gained runs.

    `load` gives the incident that now holds a run, from the number of the one that did and the run's key.
    """
    homes = []
    for key, sighting in merge.seen.items():
        for number, old_key in sighting.replaces:
            old_home = _holder(merge, old_key) or load(number, old_key)
            old = old_home and next((run for run in old_home.runs if run.key == old_key), None)
            if old_home and old and (home := _holder(merge, key)):
                new = next(run for run in home.runs if run.key == key)
                homes.append(_replace(merge, sighting, old, old_home, new, home))
    return [home for home in homes if home.runs]


def _holder(merge: Merge, key: str) -> Incident | None:
    return next((each for each in merge.changed.values() if any(run.key == key for run in each.runs)), None)


def _replace(
    merge: Merge, sighting: Sighting, old: Run, old_home: Incident, new: Run, home: Incident
) -> Incident:
    merge.changed[old_home.id] = old_home
    if home is not old_home and (home.edit if old.held else home.review.closed and old.alert):
        # Two verdicts are a coordinator's to join, and an alert must not vanish into a closed incident.
        if sighting.fix:
            old.track, old.caveats = Track.at(sighting.fix), merge.look.location.caveats
            old.track.extend(merge.look.time, sighting.fix)
        return old_home
    if home is not old_home and (old.held or (not home.edit and old_home.id < home.id)):
        # Only what was judged may enter a closed incident.
        _move(merge, [new] if old_home.review.closed else home.runs, home, old_home)
        home = old_home
    new.alert |= old.alert
    if old.held:  # The old run stays, because its picture was judged. Only its position is dropped.
        new.held, old.track, old.coarse = True, None, None
        old.scores, old.sightings = old.scores[:1], 1
    else:
        old_home.runs = [run for run in old_home.runs if run is not old]
        merge.pictures[old.key] = None
        _move(merge, [], old_home, home)
    return home


def _move(merge: Merge, runs: list[Run], source: Incident, target: Incident) -> None:
    """A source that is left empty becomes a pointer to the target."""
    moved = {run.key for run in runs}
    target.runs += runs
    source.runs = [run for run in source.runs if run.key not in moved]
    if not source.runs and not source.edit:
        del merge.changed[source.id]
        merge.merged[source.id] = target.id
