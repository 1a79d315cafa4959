"""One drone's unbroken run of sightings of one person. An incident is one or more of these."""

from msgspec import Struct

from skysweep.geo.earth import distance_m
from skysweep.geo.view import Fix
from skysweep.search.incidents import evidence
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.search.incidents.records import STORED_NAMES
from skysweep.search.incidents.track import Track

FRESH_S = 8.0
"""Within this time a drone's errors stay the same. Later, it has turned round and they differ."""

_BROKEN_RUN_WARPS = 5.0
_WALKED_M = 20.0
_NEW_LOG_ODDS = 1.0


class BestSighting(Struct, frozen=True):
    """Where to find the strongest sighting in the footage."""

    drone: str
    source: str
    recording: str
    video_time_s: float
    time: float
    """The Unix time of capture."""
    box: tuple[int, int, int, int]
    score: float

    @classmethod
    def of(cls, look: Look, sighting: Sighting) -> "BestSighting":
        x0, y0, x1, y1 = map(round, sighting.box)
        return cls(
            drone=look.recording.drone,
            source=look.recording.source,
            recording=look.recording.id,
            video_time_s=round(look.video_time_s, 3),
            time=look.time,
            box=(x0, y0, x1, y1),
            score=sighting.score,
        )

    @property
    def size_px(self) -> int:
        x0, y0, x1, y1 = self.box
        return max(x1 - x0, y1 - y0)


class SecondOpinion(Struct, frozen=True):
    of: float
    """The score of the sighting whose picture it judged."""
    shift: float | None
    """What it adds to the log odds of a person, or None if the picture could not be read."""
    glimpses: int
    """The run's count of `glimpses` when it was judged."""


class Posture(Struct, frozen=True):
    """What a run's latest pictures show."""

    of: int
    """The run's count of `glimpses` when the posture was classified."""
    looks: int = 0
    chances: tuple[float, ...] = ()
    """The mean for each of `POSTURES`; empty if no picture was large enough."""
    change: float = 0.0
    """How much the person's outline changed between them, if one shows an arm in the air."""


class Run(Struct, omit_defaults=True, rename=STORED_NAMES):
    key: str
    """Names its picture in the store."""
    drones: list[str]
    """Its own drone, then those of any old runs that it has absorbed."""
    recording: str
    reference: str
    simulated: bool
    first_seen: float
    last_seen: float
    best: BestSighting
    session: int = 0
    sightings: int = 0
    scores: list[float] = []
    alert: bool = False
    """Once raised it stays raised, and moves with the run from one incident to another."""
    caveats: tuple[str, ...] = ()
    track: Track | None = None
    coarse: Fix | None = None
    size_m: float = 0.0
    """The longer side of its latest boxes; 0 if unknown."""
    held: bool = False
    """A coordinator has judged or placed it, so that only an edit takes it from its incident."""
    thermal: bool = False
    """Whether a thermal camera took its best picture."""
    opinion: SecondOpinion | None = None
    doubted: bool = False
    """A second opinion has outweighed its alert."""
    glimpses: int = 0
    """How many of its pictures have been kept for a posture."""
    posture: Posture | None = None
    edition: str = ""
    """The edition of the recording that it was found in."""

    @classmethod
    def begin(cls, look: Look, sighting: Sighting) -> "Run":
        """Start an empty run. The caller adds the sighting itself, with `add`."""
        recording = look.recording
        return cls(
            key=f"{recording.key}:{look.video_time_s:.3f}:{look.sightings.index(sighting)}:{recording.drone}",
            drones=[recording.drone],
            recording=recording.id,
            reference=look.location.reference,
            simulated=recording.simulated,
            first_seen=look.time,
            last_seen=look.time,
            best=BestSighting.of(look, sighting),
            session=look.session,
            edition=recording.edition,
        )

    @property
    def source(self) -> tuple[str, str]:
        """Runs with the same source, close in time, have the same bias."""
        return self.drones[0], self.reference

    @property
    def strength(self) -> float:
        """How much to rely on it, up to 1."""
        return min(sum(self.scores) / 1.5, 1.0)

    @property
    def usual_score(self) -> float:
        """The mean of its three best scores."""
        return sum(self.scores[:3]) / len(self.scores[:3])

    @property
    def is_judged(self) -> bool:
        """Whether it has a second opinion and no far stronger picture since, which may be of someone new."""
        if self.opinion is None or self.opinion.shift is None:
            return False
        return evidence.log_odds(self.best.score) - evidence.log_odds(self.opinion.of) < _NEW_LOG_ODDS

    def continues_in(self, look: Look) -> bool:
        if self.recording == look.recording.id and self.edition != look.recording.edition:
            return False
        same = self.source == (look.recording.drone, look.location.reference)
        return same and self.session == look.session and -1 <= look.time - self.last_seen <= FRESH_S

    def is_apart_from(self, other: "Run") -> bool:
        """Whether one camera saw both at once, or in one pass and too far apart for one broken run."""
        gap_s = max(self.first_seen, other.first_seen) - min(self.last_seen, other.last_seen)
        same = self.recording == other.recording and self.edition == other.edition
        if not same or self.source != other.source or gap_s > FRESH_S:
            return False
        if (gap_s <= 0 and self.session == other.session) or self.track is None or other.track is None:
            return True
        tracks = self.track, other.track
        walked_m = _WALKED_M * max(track.moving for track in tracks)
        reach_m = walked_m + _BROKEN_RUN_WARPS * sum(track.warp_m for track in tracks)
        return distance_m(self.track.position, other.track.position) > reach_m

    def add(self, look: Look, sighting: Sighting) -> bool:
        """Count a sighting in, and say whether it is the run's best so far."""
        is_best = not self.scores or sighting.score > self.best.score
        self._count([sighting.score], 1, look.time, look.time)
        if sighting.fix is not None:
            self.track = self.track or Track.at(sighting.fix)
            self.track.extend(look.time, sighting.fix)
            x0, y0, x1, y1 = sighting.box
            size_m = max(x1 - x0, y1 - y0) * sighting.fix.metres_per_pixel
            self.size_m = (size_m + (self.size_m or size_m)) / 2
        if is_best:
            self.best, self.coarse = BestSighting.of(look, sighting), look.location.coarse
            self.thermal = "thermal" in look.weather.conditions
        if is_best or sighting.fix is not None:
            self.caveats = look.location.caveats
        return is_best

    def absorb(self, other: "Run") -> None:
        """Take over a weaker run's evidence, so that its track and picture can go."""
        self._count(other.scores, other.sightings, other.first_seen, self.last_seen)
        self.drones = list(dict.fromkeys(self.drones + other.drones))
        self.alert |= other.alert

    def _count(self, scores: list[float], sightings: int, first_seen: float, last_seen: float) -> None:
        self.scores = sorted(self.scores + scores, reverse=True)[: evidence.KEPT_SCORES]
        self.sightings += sightings
        self.first_seen, self.last_seen = min(self.first_seen, first_seen), max(self.last_seen, last_seen)
