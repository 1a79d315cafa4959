"""What one look changes, worked out apart from the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from skysweep.incidents.following import Follower, carry, follow, match_unlocated
from skysweep.incidents.incident import Incident
from skysweep.incidents.linking import link
from skysweep.incidents.looks import Look, Sighting
from skysweep.incidents.matching import continue_tracks, in_view
from skysweep.incidents.placing import place
from skysweep.incidents.run import Run

_SETTLED_AFTER = 12
"""Until it has this many sightings, a run may move to the incident that suits it better."""


@dataclass
class Merge:
    look: Look
    alert_confidence: float
    new_id: Callable[[], int]
    changed: dict[int, Incident] = field(default_factory=dict)
    merged: dict[int, int] = field(default_factory=dict)
    """Incidents that turned out to be other ones, and those others."""
    pictures: dict[str, bytes | None] = field(default_factory=dict)
    """By run; None deletes one."""
    _seen: list[Run] = field(default_factory=list)

    def located(self, candidates: Sequence[Incident]) -> None:
        """Continue this drone's runs, then link the young ones afresh to those of other drones and passes."""
        held = [(column, run) for column, each in enumerate(candidates) if (run := each.run_for(self.look))]
        runs, holders = [run for _, run in held], {row: column for row, (column, _) in enumerate(held)}
        for column, run in held:
            if run.track:
                run.track.carry(self.look.whereabouts.slips)
                self.changed[candidates[column].id] = candidates[column]
        self._continue(runs)
        own = {id(run) for run in runs}
        others = [[run for run in each.runs if id(run) not in own] for each in candidates]
        standing = {row: column for row, column in holders.items() if others[column]}
        settled = {row for row in holders if runs[row].sightings > _SETTLED_AFTER}
        links = link(runs, others, standing, settled)
        for row, run in enumerate(runs):
            before = candidates[holders[row]] if row in holders else None
            if row in links:
                self._move(run, before, candidates[links[row]])
            else:
                alone = before if before and row not in standing else Incident(id=self.new_id())
                self._move(run, before, alone)
        seen = {id(run) for run in self._seen}
        unseen = [each for each in candidates if each.runs and not any(id(run) in seen for run in each.runs)]
        for incident in in_view(self.look, unseen):
            incident.misses += 1
            self.changed[incident.id] = incident

    def unlocated(
        self, before: Sequence[Follower], load: Callable[[list[int]], list[Incident]]
    ) -> list[Follower]:
        """Follow the sightings that have no position; the followers for the next look."""
        sightings = [sighting for sighting in self.look.sightings if sighting.fix is None]
        followers = carry(before, self.look)
        pairs = match_unlocated(self.look, sightings, followers)
        known = dict(zip(pairs, load([followers[column].incident for column in pairs.values()]), strict=True))
        for row, sighting in enumerate(sightings):
            incident = known.get(row) or Incident(id=self.new_id(), runs=[Run.begin(self.look, sighting)])
            self._add(incident.runs[0], sighting)
            self.changed[incident.id] = incident
            if row in pairs:
                followers[pairs[row]] = follow(self.look, sighting, incident.id, followers[pairs[row]])
            else:
                followers.append(follow(self.look, sighting, incident.id, None))
        return followers

    def finish(self) -> None:
        """Bring the changed incidents' alerts and places up to date."""
        for incident in self.changed.values():
            for run in incident.runs:  # One clear look is enough, whatever the others missed.
                run.alert |= run.best.score >= self.alert_confidence
            if not incident.alert and incident.confidence >= self.alert_confidence:
                incident.best_run.alert = True
            if shed := incident.shed_run():
                self.pictures[shed.key] = None
            incident.place = place(incident.runs)

    def _continue(self, runs: list[Run]) -> None:
        """Add each located sighting to one of `runs`, or to a new one at their end."""
        sightings = [sighting for sighting in self.look.sightings if sighting.fix]
        pairs = continue_tracks(
            self.look.time,
            [sighting.fix for sighting in sightings if sighting.fix],
            [sighting.score for sighting in sightings],
            [run.track for run in runs if run.track],
            [run.usual_score for run in runs],
        )
        for row, sighting in enumerate(sightings):
            if row not in pairs:
                runs.append(Run.begin(self.look, sighting))
            self._add(runs[pairs.get(row, -1)], sighting)

    def _add(self, run: Run, sighting: Sighting) -> None:
        self._seen.append(run)
        if run.add(self.look, sighting):
            self.pictures[run.key] = sighting.picture

    def _move(self, run: Run, before: Incident | None, after: Incident) -> None:
        if before is not after:
            after.runs.append(run)
            if before is not None:
                before.runs = [each for each in before.runs if each is not run]
                self.changed[before.id] = before
                if not before.runs:
                    del self.changed[before.id]
                    self.merged[before.id] = after.id
            self.changed[after.id] = after
