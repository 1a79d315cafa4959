"""What is known of one drone."""

import time
from typing import Any

import numpy as np
from pydantic import BaseModel

from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.geo.locate import reach_m
from skysweep.incidents.incident import iso_time
from skysweep.incidents.looks import Look

SILENT_AFTER_S = 15.0

_TRAIL_POINTS = 120
_TRAIL_STEP_M = 4.0
_GAP_INTERVALS = 2.5


class Drone(BaseModel):
    id: str
    simulated: bool = False
    recording: str | None = None
    ended: bool = False
    heard_at: float = 0.0
    """By the server's clock; `captured_at` is by the footage's."""
    captured_at: float | None = None
    video_time_s: float = 0.0
    position: Position | None = None
    height_m: float | None = None
    yaw_deg: float | None = None
    located: bool = False
    footprint: list[Position] = []
    trail: list[Position] = []
    weather: dict[str, float] = {}
    frames_analysed: int = 0
    gap_s: float = 0.0
    errors: int = 0
    last_error: str | None = None

    def hear(self) -> None:
        """Note that a message came just now."""
        self.heard_at, self.ended = time.time(), False

    def advance(self, recording: str, video_time_s: float, look_interval_s: float) -> None:
        """Move on to a time in a recording; video passed over on the way counts as a gap."""
        if recording != self.recording:
            self.recording, self.video_time_s = recording, 0.0
        if video_time_s - self.video_time_s > max(_GAP_INTERVALS * look_interval_s, 1.0):
            self.gap_s += video_time_s - self.video_time_s - look_interval_s
        self.video_time_s = max(self.video_time_s, video_time_s)

    def add(self, look: Look, look_interval_s: float) -> None:
        """Count an analysed frame in."""
        self.hear()
        self.advance(look.recording.id, look.video_time_s, look_interval_s)
        self.frames_analysed += 1
        self.simulated, self.captured_at = look.recording.simulated, look.time
        self.weather = {name: round(chance, 2) for name, chance in look.weather._asdict().items()}
        self.located, self.footprint = look.camera is not None, []
        if look.pose is not None and (position := look.pose.position) is not None:
            self.position, self.height_m, self.yaw_deg = position, look.pose.height_m, look.pose.yaw_deg
            if not self.trail or distance_m(self.trail[-1], position) >= _TRAIL_STEP_M:
                self.trail = [*self.trail, position][-_TRAIL_POINTS:]
        if look.camera is not None:
            corners_m = look.camera.pixel_to_ground(look.camera.corners)
            if (np.hypot(*corners_m.T) <= reach_m(look.camera)).all():
                self.footprint = [offset_to_position(look.camera.position, *each) for each in corners_m]

    def to_json(self) -> dict[str, Any]:
        """As the API gives it."""
        silent_s = max(time.time() - self.heard_at, 0.0)
        private = {"ended", "heard_at", "captured_at", "video_time_s", "position", "footprint", "trail"}
        return {
            **self.model_dump(exclude=private),
            "state": "ended" if self.ended else "silent" if silent_s > SILENT_AFTER_S else "live",
            "silent_s": round(silent_s, 1),
            "last_frame": None if self.captured_at is None else iso_time(self.captured_at),
            "latitude": self.position and round(self.position.latitude, 7),
            "longitude": self.position and round(self.position.longitude, 7),
            "footprint": [each.to_coordinates() for each in self.footprint],
            "trail": [each.to_coordinates() for each in self.trail],
            "gap_s": round(self.gap_s, 1),
        }
