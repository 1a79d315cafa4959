"""One person on the map."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.geo.locate import RADIUS_90
from skysweep.incidents import evidence
from skysweep.incidents.looks import Look, Sighting
from skysweep.incidents.track import Track

_MAX_TRACKS = 8
_SHARED_BIAS = 0.5
"""The share of bias variance that drones have in common: the same satellites and the same flat ground."""


def iso_time(time: float) -> str:
    """A Unix time as ISO 8601, in UTC."""
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def picture_url(incident: int) -> str:
    """Where the API serves an incident's picture."""
    return f"/api/v1/incidents/{incident}/picture"


class BestSighting(BaseModel):
    """Where to find the strongest sighting in the footage."""

    drone: str
    source: str
    video_time_s: float
    box: tuple[int, int, int, int]
    score: float


class Incident(BaseModel):
    id: int
    revision: int = 0
    status: Literal["new"] = "new"
    alert: bool = False
    simulated: bool = False
    position: Position | None = None
    error_m: float | None = None
    first_seen: float
    last_seen: float
    drones: list[str] = []
    sightings: int = 0
    misses: int = 0
    scores: list[float] = []
    best: BestSighting | None = None
    tracks: list[Track] = []

    @property
    def confidence(self) -> float:
        return evidence.confidence(self.scores, self.sightings, self.misses)

    def add(self, look: Look, sighting: Sighting, alert_confidence: float) -> bool:
        """Count a sighting in, and say whether it is the best so far."""
        self.sightings += 1
        self.scores = sorted([*self.scores, sighting.score], reverse=True)[: evidence.KEPT_SCORES]
        self.first_seen, self.last_seen = min(self.first_seen, look.time), max(self.last_seen, look.time)
        self.drones = sorted({*self.drones, look.recording.drone})
        self.simulated |= look.recording.simulated
        # One clear look is enough, whatever the others missed, and nothing withdraws an alert.
        self.alert |= max(self.confidence, sighting.score) >= alert_confidence
        if sighting.fix is not None:
            if track := self.track_for(look):
                track.extend(look, sighting.fix, sighting.score)
            else:
                if len(self.tracks) >= _MAX_TRACKS:
                    self.tracks.remove(min(self.tracks, key=lambda each: each.weight))
                self.tracks.append(Track.begin(look, sighting.fix, sighting.score))
            self._place()
        if self.best is not None and sighting.score <= self.best.score:
            return False
        x0, y0, x1, y1 = map(round, sighting.box)
        self.best = BestSighting(
            drone=look.recording.drone,
            source=look.recording.source,
            video_time_s=round(look.video_time_s, 3),
            box=(x0, y0, x1, y1),
            score=sighting.score,
        )
        return True

    def track_for(self, look: Look) -> Track | None:
        """The track that this look would continue."""
        return next((track for track in reversed(self.tracks) if track.continues_in(look)), None)

    def _place(self) -> None:
        newest = max(self.tracks, key=lambda track: track.time)
        tracks = self.tracks
        if newest.moving > 0.9:  # Where a walker was says little about where they are.
            tracks = [track for track in tracks if newest.time - track.time < 1.5]
        offsets_m = np.array([position_to_offset(newest.position, track.position) for track in tracks])
        weights = [track.weight for track in tracks]
        centre_m = np.average(offsets_m, axis=0, weights=weights)
        self.position = offset_to_position(newest.position, *centre_m)
        # Each drone counts once, by its best track; and drones that disagree are believed.
        by_drone = {track.drone: track.bias_m**2 for track in sorted(tracks, key=lambda each: each.weight)}
        independent_m2 = 1 / sum(1 / bias_m2 for bias_m2 in by_drone.values())
        variance_m2 = _SHARED_BIAS * min(by_drone.values()) + (1 - _SHARED_BIAS) * independent_m2
        scatter_m2 = np.average(((offsets_m - centre_m) ** 2).mean(1), weights=weights)
        self.error_m = RADIUS_90 * math.sqrt(max(variance_m2, scatter_m2) + newest.variance_m2)

    def to_feature(self, picture_link: Callable[[int], str] = picture_url) -> dict[str, Any]:
        """As GeoJSON."""
        geometry = self.position and {"type": "Point", "coordinates": self.position.to_coordinates()}
        properties = {
            **self.model_dump(include={"id", "status", "alert"}),
            "confidence": round(self.confidence, 3),
            "error_m": None if self.error_m is None else round(self.error_m, 1),
            **self.model_dump(mode="json", include={"drones", "sightings", "misses"}),
            "first_seen": iso_time(self.first_seen),
            "last_seen": iso_time(self.last_seen),
            "picture": picture_link(self.id),
            **self.model_dump(mode="json", include={"best", "simulated", "revision"}),
        }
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
