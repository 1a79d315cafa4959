"""One person on the map."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.geo.view import RADIUS_90
from skysweep.incidents import evidence
from skysweep.incidents.looks import Look, Sighting
from skysweep.incidents.track import Point, Track

_MAX_TRACKS = 8
_MOVING_CHANCE = 0.7
_SHARED_BIAS = 0.3
"""The share of bias variance that drones have in common: the same satellites and the same terrain."""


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
    caveats: tuple[str, ...] = ()
    tracks: list[Track] = []
    """Oldest first. An incident with none is unlocated, or has only a coarse position."""

    @property
    def confidence(self) -> float:
        return evidence.confidence(self.scores, self.sightings, self.misses)

    @property
    def is_moving(self) -> bool:
        """As of the latest track that has looked for long enough to tell."""
        return self._mover() is not None

    @property
    def has_moved(self) -> bool:
        return any(track.moving > 0.4 or len(track.trail) > 2 for track in self.tracks)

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
            if (track := self.track_for(look)) is None:
                if len(self.tracks) >= _MAX_TRACKS:
                    self.tracks.remove(min(self.tracks[:-1], key=lambda each: each.weight))
                self.tracks.append(track := Track.begin(look, sighting.fix))
            track.extend(look, sighting.fix, sighting.score)
            self.tracks.sort(key=lambda each: each.time)
            self._place()
        if self.best is not None and sighting.score <= self.best.score:
            return False
        if (coarse := look.whereabouts.coarse) and not self.tracks:
            self.position, self.error_m = coarse.position, RADIUS_90 * coarse.bias_m
            self.caveats = look.whereabouts.caveats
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

    def _mover(self) -> Track | None:
        telling = [track for track in self.tracks if len(track.recent) > 2] or self.tracks
        return telling[-1] if telling and telling[-1].moving > _MOVING_CHANCE else None

    def _place(self) -> None:
        newest = self.tracks[-1]
        # Where someone was before they last moved says little about where they are.
        moved_at = max(
            (track.time for track in self.tracks if track.moving > _MOVING_CHANCE), default=-math.inf
        )
        since = newest.time - 1.5 if self.is_moving else min(moved_at + 0.1, newest.time)
        tracks = [track for track in self.tracks if track.time >= since]
        offsets_m = np.array([position_to_offset(newest.position, track.position) for track in tracks])
        weights = [track.weight for track in tracks]
        centre_m = np.average(offsets_m, axis=0, weights=weights)
        self.position = offset_to_position(newest.position, *centre_m)
        # Each drone counts once, by its best track; and drones that disagree are believed.
        by_weight = sorted(tracks, key=lambda each: each.weight)
        by_drone = {track.drone: track.bias_m**2 for track in by_weight}
        independent_m2 = 1 / sum(1 / bias_m2 for bias_m2 in by_drone.values())
        variance_m2 = _SHARED_BIAS * min(by_drone.values()) + (1 - _SHARED_BIAS) * independent_m2
        scatter_m2 = np.average(((offsets_m - centre_m) ** 2).mean(1), weights=weights) / len(by_drone)
        self.error_m = RADIUS_90 * math.sqrt(max(variance_m2, scatter_m2) + newest.noise_m**2)
        self.caveats = by_weight[-1].caveats

    def _movement(self) -> dict[str, Any]:
        trail: list[Point] = []
        for track in self.tracks:
            if track.moving > _MOVING_CHANCE or len(track.trail) > 2:
                trail += [point for point in track.trail if not trail or point.time > trail[-1].time]
        east_m_s, north_m_s = mover.velocity_m_s if (mover := self._mover()) else (0, 0)
        return {
            "speed_m_s": round(math.hypot(east_m_s, north_m_s), 1) if mover else None,
            "heading_deg": round(math.degrees(math.atan2(east_m_s, north_m_s))) % 360 if mover else None,
            "trail": [point.position.to_coordinates() for point in trail],
        }

    def to_feature(self, picture_link: Callable[[int], str] = picture_url) -> dict[str, Any]:
        """As GeoJSON."""
        geometry = self.position and {"type": "Point", "coordinates": self.position.to_coordinates()}
        properties = {
            **self.model_dump(include={"id", "status", "alert"}),
            "confidence": round(self.confidence, 3),
            "error_m": None if self.error_m is None else round(self.error_m, 1),
            **self.model_dump(mode="json", include={"drones", "sightings", "misses"}),
            "caveats": list(self.caveats),
            **self._movement(),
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
