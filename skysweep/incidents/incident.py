"""One person on the map."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel

from skysweep.geo.earth import Position
from skysweep.incidents import evidence
from skysweep.incidents.looks import Look
from skysweep.incidents.placing import Place, weight
from skysweep.incidents.run import Run

_MAX_RUNS = 10


def iso_time(time: float) -> str:
    """A Unix time as ISO 8601, in UTC."""
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def picture_url(incident: int) -> str:
    """Where the API serves an incident's picture."""
    return f"/api/v1/incidents/{incident}/picture"


class Incident(BaseModel):
    id: int
    revision: int = 0
    status: Literal["new"] = "new"
    misses: int = 0
    """Looks at its place that saw nobody."""
    runs: list[Run] = []
    place: Place | None = None

    @property
    def position(self) -> Position | None:
        return self.place.position if self.place else None

    @property
    def alert(self) -> bool:
        return any(run.alert for run in self.runs)

    @property
    def sightings(self) -> int:
        return sum(run.sightings for run in self.runs)

    @property
    def last_seen(self) -> float:
        return max(run.last_seen for run in self.runs)

    @property
    def best_run(self) -> Run:
        return max(self.runs, key=lambda run: run.best.score)

    @property
    def confidence(self) -> float:
        scores = sorted((score for run in self.runs for score in run.scores), reverse=True)
        return evidence.confidence(scores[: evidence.KEPT_SCORES], self.sightings, self.misses)

    def run_for(self, look: Look) -> Run | None:
        """The located run that this look would continue."""
        return next((run for run in reversed(self.runs) if run.track and run.continues_in(look)), None)

    def shed_run(self) -> Run | None:
        """Keep the record small on ground that is flown again and again: the run absorbed, if any."""
        if len(self.runs) <= _MAX_RUNS:
            return None
        keeper = self.best_run
        older = sorted(self.runs, key=lambda run: run.last_seen)[: _MAX_RUNS // 2]
        weakest = min((run for run in older if run is not keeper), key=weight)
        self.runs.remove(weakest)
        keeper.absorb(weakest)
        return weakest

    def to_feature(self, picture_link: Callable[[int], str] = picture_url) -> dict[str, Any]:
        """As GeoJSON."""
        place = self.place
        velocity = place.velocity_m_s if place else None
        properties = {
            "id": self.id,
            "status": self.status,
            "alert": self.alert,
            "confidence": round(self.confidence, 3),
            "error_m": round(place.error_m, 1) if place else None,
            "caveats": list(place.caveats) if place else [],
            "drones": sorted({drone for run in self.runs for drone in run.drones}),
            "sightings": self.sightings,
            "misses": self.misses,
            "first_seen": iso_time(min(run.first_seen for run in self.runs)),
            "last_seen": iso_time(self.last_seen),
            "speed_m_s": round(math.hypot(*velocity), 1) if velocity else None,
            "heading_deg": round(math.degrees(math.atan2(*velocity))) % 360 if velocity else None,
            "trail": [point.to_coordinates() for point in place.trail] if place else [],
            "picture": picture_link(self.id),
            "best": self.best_run.best.model_dump(mode="json"),
            "simulated": any(run.simulated for run in self.runs),
            "revision": self.revision,
        }
        geometry = {"type": "Point", "coordinates": place.position.to_coordinates()} if place else None
        return {"type": "Feature", "id": self.id, "geometry": geometry, "properties": properties}


def feature_collection(
    incidents: Iterable[Incident], picture_link: Callable[[int], str] = picture_url
) -> dict[str, Any]:
    """As GeoJSON: alerts first, then by confidence."""
    ranked = sorted(incidents, key=lambda incident: (not incident.alert, -incident.confidence, incident.id))
    return {
        "type": "FeatureCollection",
        "features": [incident.to_feature(picture_link) for incident in ranked],
    }
