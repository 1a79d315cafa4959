"""What is known of one drone."""

import time
from typing import Any

from msgspec import Struct, structs

from skysweep.geo.earth import Position, distance_m
from skysweep.geo.pose import Pose
from skysweep.search.incidents.incident import iso_time
from skysweep.search.incidents.looks import Look

SILENT_AFTER_S = 15.0

_BOXES = 100
_TRAIL_POINTS = 120
_TRAIL_STEP_M = 4.0
_PRIVATE = {"ended", "heard_at", "captured_at", "moved_at", "live", "position", "boxes"}


class Drone(Struct):
    id: str
    simulated: bool = False
    recording: str | None = None
    video_time_s: float | None = None
    boxes: list[tuple[int, int, int, int, float]] = []
    """The boxes in the frame last analysed, each as x0, y0, x1, y1 in pixels and then its score."""
    ended: bool = False
    heard_at: float = 0.0
    """This is by the server's clock, while `captured_at` and `moved_at` are by the footage's."""
    captured_at: float | None = None
    moved_at: float = 0.0
    """When the marker last moved. It goes on ahead of the analysis while video is deferred."""
    live: bool = False
    position: Position | None = None
    height_m: float | None = None
    yaw_deg: float | None = None
    located: bool = False
    caveats: tuple[str, ...] = ()
    footprint: list[Position] = []
    trail: list[list[float]] = []
    """The points are [longitude, latitude], so that they need no conversion for JSON."""
    weather: dict[str, float] = {}
    frames_analysed: int = 0
    gap_s: float = 0.0
    lag_s: float = 0.0
    """How long the last live frame took from the packet log to the map."""
    deferred_s: float = 0.0
    """Video that waits in the log to be analysed."""
    errors: int = 0
    last_error: str | None = None

    def hear(self) -> None:
        self.heard_at, self.ended = time.time(), False

    def add(self, look: Look) -> None:
        """Count an analysed frame, and move the marker to where it was taken."""
        self.frames_analysed += 1
        self.gap_s += look.gap_s
        if look.lag_s is not None:
            self.hear()
            self.lag_s = round(look.lag_s, 2)
        # Neither the backlog nor a memory card may pull back the marker of a drone that has flown on.
        is_old = look.lag_s is None if look.recording.id == self.recording else self.live
        if is_old and look.time < self.moved_at:
            return
        self.simulated, self.recording = look.recording.simulated, look.recording.id
        self.video_time_s, self.captured_at, self.moved_at = look.video_time_s, look.time, look.time
        self.boxes = [
            (round(x0), round(y0), round(x1), round(y1), each.score)
            for each in look.sightings[:_BOXES]
            for x0, y0, x1, y1 in [each.box]
        ]
        self.live = look.recording.clock == "arrival"
        self.weather = {name: round(chance, 2) for name, chance in look.weather._asdict().items()}
        where = look.location
        self.located, self.footprint, self.caveats = where.located, list(where.footprint), where.caveats
        if where.pose is not None:
            self.move(where.pose)

    def move(self, pose: Pose) -> None:
        if (position := pose.position) is not None:
            self.position, self.height_m, self.yaw_deg = position, pose.height_m, pose.yaw_deg
            if not self.trail or distance_m(Position(*self.trail[-1][::-1]), position) >= _TRAIL_STEP_M:
                self.trail = [*self.trail, position.to_coordinates()][-_TRAIL_POINTS:]

    def to_json(self) -> dict[str, Any]:
        """The drone as the API and its events show it."""
        silent_s = max(time.time() - self.heard_at, 0.0)
        return {
            **{name: value for name, value in structs.asdict(self).items() if name not in _PRIVATE},
            "state": "ended" if self.ended else "silent" if silent_s > SILENT_AFTER_S else "live",
            "silent_s": round(silent_s, 1),
            "last_frame": None if self.captured_at is None else iso_time(self.captured_at),
            "latitude": self.position and round(self.position.latitude, 7),
            "longitude": self.position and round(self.position.longitude, 7),
            "footprint": [each.to_coordinates() for each in self.footprint],
            "gap_s": round(self.gap_s, 1),
        }
