"""What one look changes, worked out apart from the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from skysweep.search.incidents import track
from skysweep.search.incidents.examination import GLIMPSED_SCORE, GLIMPSES
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.search.incidents.run import BestSighting, Run
from skysweep.search.incidents.track import PixelTrack
from skysweep.search.store.merges import Changes
from skysweep.search.tracking.following import carry, deviation, follow, match_unlocated
from skysweep.search.tracking.linking import link
from skysweep.search.tracking.matching import continue_tracks, in_view, within
from skysweep.search.tracking.suppression import has_rival, may_continue, may_join

_CARRIED_VIEWS = 1.3
_SETTLED_AFTER = 12
"""Until it has this many sightings, a run may move to the incident that suits it better."""


@dataclass
class Merge(Changes):
    look: Look
    alert_confidence: float
    new_id: Callable[[], int]
    seen: dict[str, Sighting] = field(default_factory=dict)
    """This look's sightings, by the key of their run."""

    def located(self, candidates: Sequence[Incident]) -> None:
        """Continue this drone's runs, then link the young ones afresh to those of other drones and passes."""
        going = [(column, run) for column, each in enumerate(candidates) for run in each.runs_for(self.look)]
        runs, holders = [run for _, run in going], {row: column for row, (column, _) in enumerate(going)}
        self._carry([(candidates[column], run.track) for column, run in going if run.track])
        self._continue(runs, [candidates[column] for column, _ in going])
        destinations = self._destinations(runs, holders, candidates)
        for row, (run, column) in enumerate(zip(runs, destinations, strict=True)):
            before = candidates[holders[row]] if row in holders else None
            self._move(run, before, Incident(id=self.new_id()) if column is None else candidates[column])
        unseen = [each for each in candidates if each.runs and not any(r.key in self.seen for r in each.runs)]
        self.missed = in_view(self.look, unseen)
        for incident in self.missed:
            incident.misses += 1

    def unlocated(
        self, before: Sequence[PixelTrack], load: Callable[[list[PixelTrack]], list[Incident | None]]
    ) -> list[PixelTrack]:
        """Follow the sightings that have no position, and return the tracks for the next look."""
        sightings = [sighting for sighting in self.look.sightings if sighting.fix is None]
        tracks = carry(before, self.look)
        homes = [
            next(((run, incident) for run in incident.runs if run.key == each.run), None)
            if incident
            else None
            for each, incident in zip(tracks, load(tracks) if sightings else [], strict=False)
        ]

        def is_allowed(row: int, column: int) -> bool:
            sighting, home = sightings[row], homes[column]
            if home is None or not home[1].review.closed:
                return True
            strayed = deviation(self.look, sighting, tracks[column])
            return may_continue(*home, sighting.score, strayed, self.alert_confidence)

        pairs = match_unlocated(self.look, sightings, tracks, is_allowed)
        for row, sighting in enumerate(sightings):
            if row in pairs and (home := homes[pairs[row]]):
                run, incident = home
            else:
                run = Run.begin(self.look, sighting)
                incident = Incident(id=self.new_id(), runs=[run])
            self._add(run, sighting)
            self.changed[incident.id] = incident
            if row in pairs:
                tracks[pairs[row]] = follow(self.look, sighting, incident.id, run.key, tracks[pairs[row]])
            else:
                tracks.append(follow(self.look, sighting, incident.id, run.key, None))
        return tracks

    def finish(self) -> None:
        """Bring the changed incidents' alerts and places up to date."""
        for incident in self.changed.values():
            incident.weigh(self.alert_confidence)
            if shed := incident.shed_run():
                self.pictures[shed.key] = None
            incident.locate()

    def _destinations(
        self, runs: list[Run], holders: dict[int, int], candidates: Sequence[Incident]
    ) -> list[int | None]:
        """For each run, the index of its incident, or None if it needs a new one."""
        own = {run.key for run in runs}
        others = [[run for run in each.runs if run.track and run.key not in own] for each in candidates]
        closed = [column for column, each in enumerate(candidates) if each.review.closed]
        barred = {
            (row, column)
            for column in closed
            for row, run in enumerate(runs)
            # An alert that nobody has judged must not vanish into a closed incident.
            if not run.held
            and (
                (run.alert and holders.get(row) != column)
                or not may_join(run, candidates[column], self.alert_confidence)
            )
        }
        while True:
            staying = {row: column for row, column in holders.items() if (row, column) not in barred}
            standing = {row: column for row, column in staying.items() if others[column]}
            settled = {row for row in staying if runs[row].held or runs[row].sightings > _SETTLED_AFTER}
            links = link(runs, others, standing, settled, barred)
            loose = [run for row, run in enumerate(runs) if row not in links and not run.held]
            doubtful = {
                (row, column)
                for row, column in links.items()
                if column in closed
                and not runs[row].held
                and has_rival(runs[row], loose, candidates[column], self.alert_confidence)
            }
            if not doubtful:
                return [
                    links.get(row, None if row in standing else staying.get(row)) for row in range(len(runs))
                ]
            barred |= doubtful

    def _carry(self, tracks: list[tuple[Incident, track.Track]]) -> None:
        """Move tracks with the ground, until that is lost or they are well out of the picture."""
        followed = [(incident, each) for incident, each in tracks if each.slip_error_m is not None]
        self.carried = {incident.id: incident for incident, _ in followed}
        footprint, slips = self.look.location.footprint, self.look.location.slips
        is_near = within(footprint, _CARRIED_VIEWS) if footprint and followed else bool
        for _, each in followed:
            if slips is None or not is_near(each.expected):
                each.slip_error_m = None
        if slips is not None:
            track.carry([each for _, each in followed if each.slip_error_m is not None], slips)

    def _continue(self, runs: list[Run], homes: list[Incident]) -> None:
        """Add each located sighting to one of `runs`, which are in `homes`, or to a new one at their end."""
        sightings = [sighting for sighting in self.look.sightings if sighting.fix]
        fixes, tracks = [each.fix for each in sightings if each.fix], [run.track for run in runs if run.track]

        def is_allowed(row: int, column: int) -> bool:
            return not homes[column].review.closed or may_continue(
                runs[column],
                homes[column],
                sightings[row].score,
                tracks[column].deviation(self.look.time, fixes[row]),
                self.alert_confidence,
            )

        pairs = continue_tracks(
            self.look.time,
            fixes,
            [sighting.score for sighting in sightings],
            tracks,
            [run.usual_score for run in runs],
            is_allowed,
        )
        for row, sighting in enumerate(sightings):
            if row not in pairs:
                runs.append(Run.begin(self.look, sighting))
            self._add(runs[pairs.get(row, -1)], sighting)

    def _add(self, run: Run, sighting: Sighting) -> None:
        self.seen[run.key] = sighting
        if run.add(self.look, sighting):
            self.pictures[run.key] = sighting.picture
        if sighting.score >= GLIMPSED_SCORE:
            self.glimpses[run.key, run.glimpses % GLIMPSES] = sighting.picture
            run.glimpses += 1

    def _move(self, run: Run, before: Incident | None, after: Incident) -> None:
        if before is not after:
            after.runs.append(run)
            self.merged.pop(after.id, None)
            if before is not None:
                if before.review.closed and (sighting := self.seen.get(run.key)):
                    # Its best picture may be of the rock, and whoever has come since must be the one shown.
                    run.best, self.pictures[run.key] = BestSighting.of(self.look, sighting), sighting.picture
                before.runs = [each for each in before.runs if each is not run]
                self.changed[before.id] = before
                if not before.runs:  # An edited incident never gets here, because its runs are held.
                    del self.changed[before.id]
                    self.merged[before.id] = after.id
        if before is not after or run.key in self.seen:
            self.changed[after.id] = after
