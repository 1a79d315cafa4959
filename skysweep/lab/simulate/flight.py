"""Flies a drone over a scene and records what a real one would: H.264 video and a DJI-style SRT."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from skysweep.core.errors import InputError
from skysweep.geo.camera import MIN_HEIGHT_M, Camera
from skysweep.geo.earth import Position, offset_to_position, wrap_deg
from skysweep.geo.pose import Pose
from skysweep.lab.simulate.encoder import H264Writer
from skysweep.lab.simulate.scene import Scene, SceneView
from skysweep.lab.simulate.weather import SteadyWeather

_SWAY_DEG = 0.6
_SWAY_PERIOD_S = 7.0


@dataclass(frozen=True, kw_only=True)
class Flight:
    """One straight, level pass, with the camera facing the way the drone flies."""

    over_m: tuple[float, float] = (0.0, 0.0)
    """The ground in the middle of the picture at half time, east and north of the scene's centre."""
    heading_deg: float = 90.0
    speed_m_s: float = 3.0
    duration_s: float = 8.0
    height_m: float = 29.0
    pitch_deg: float = -65.0
    focal_35mm: float = 24.0
    size_px: tuple[int, int] = (1280, 720)
    frame_rate: int = 5
    keyframe_interval_s: float = 1.0
    bit_rate_mbit_s: float | None = None
    """A limit, as on a radio link. None keeps fine detail, however many bits that takes."""
    condition: str | None = None
    """One of `weather.CONDITIONS`; clear if None."""
    strength: float = 0.5
    seed: int = 0
    gps_bias_m: tuple[float, float] = (0.0, 0.0)
    """East and north; added to the recorded position, as `compass_bias_deg` is to the recorded yaw."""
    compass_bias_deg: float = 0.0
    start_time: datetime | None = None
    """Now if None. Like DJI's, the SRT holds local time with no zone."""

    def __post_init__(self) -> None:
        if self.frame_rate < 1 or self.frame_count < 1:
            raise InputError(f"{self.duration_s} s at {self.frame_rate} frames a second hold no frame")
        if not -90 <= self.pitch_deg < 0:
            raise InputError(f"the gimbal pitch must be from −90° to below 0°, not {self.pitch_deg}°")

    @property
    def frame_count(self) -> int:
        return round(self.duration_s * self.frame_rate)

    def true_pose(self, centre: Position, video_time_s: float) -> Pose:
        """Where the drone really is, over a scene at `centre`."""
        look_ahead_m = self.height_m / math.tan(math.radians(-self.pitch_deg))
        along_m = self.speed_m_s * (video_time_s - self.duration_s / 2) - look_ahead_m
        heading = math.radians(self.heading_deg)
        east_m = self.over_m[0] + along_m * math.sin(heading)
        north_m = self.over_m[1] + along_m * math.cos(heading)
        yaw_deg = wrap_deg(self.heading_deg + _SWAY_DEG * math.sin(math.tau * video_time_s / _SWAY_PERIOD_S))
        position = offset_to_position(centre, east_m, north_m)
        return Pose(video_time_s, *position, self.height_m, yaw_deg, self.pitch_deg, 0.0, self.focal_35mm)


def film(scene: Scene, flight: Flight) -> Iterator[tuple[Camera, SceneView]]:
    """Each frame's true camera, and its view in the flight's weather."""
    rng = np.random.default_rng(flight.seed)
    weather = SteadyWeather(flight.condition, flight.strength, rng, codec=False) if flight.condition else None
    for index in range(flight.frame_count):
        camera = Camera.from_pose(flight.true_pose(scene.centre, index / flight.frame_rate), *flight.size_px)
        if camera is None:
            raise InputError(
                f"a flight needs a focal length, {MIN_HEIGHT_M:g} m of height and a latitude within 85°"
            )
        view = scene.view(camera, index / flight.frame_rate)
        yield camera, view._replace(image=weather(view.image)) if weather else view


def _timecode(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%H:%M:%S,%f}"[:-3]


def _cue(index: int, camera: Camera, flight: Flight, start_time: datetime) -> str:
    start_s, end_s = index / flight.frame_rate, (index + 1) / flight.frame_rate
    clock = f"{start_time + timedelta(seconds=start_s):%Y-%m-%d %H:%M:%S.%f}"[:-3]
    latitude, longitude = offset_to_position(camera.position, *flight.gps_bias_m)
    yaw_deg = wrap_deg(camera.yaw_deg + flight.compass_bias_deg)
    return (
        f"{index + 1}\n{_timecode(start_s)} --> {_timecode(end_s)}\n"
        f'<font size="28">FrameCnt: {index + 1}, DiffTime: {1000 // flight.frame_rate}ms\n{clock}\n'
        f"[focal_len: {flight.focal_35mm:.2f}] [dzoom_ratio: 1.00], "
        f"[latitude: {latitude:.6f}] [longitude: {longitude:.6f}] "
        f"[rel_alt: {camera.height_m:.3f} abs_alt: {camera.height_m:.3f}] "
        f"[gb_yaw: {yaw_deg:.1f} gb_pitch: {camera.pitch_deg:.1f} gb_roll: {camera.roll_deg:.1f}] </font>\n\n"
    )


def write_flight(scene: Scene, flight: Flight, path: Path) -> Path:
    """Record the flight as the video `path`, such as alpha.mp4, and alpha.SRT beside it. Returns `path`."""
    start_time = (flight.start_time or datetime.now(UTC)).astimezone()
    cues = []
    encoding = flight.frame_rate, flight.keyframe_interval_s, flight.bit_rate_mbit_s
    with H264Writer(path, flight.size_px, *encoding) as video:
        for index, (camera, view) in enumerate(film(scene, flight)):
            video.write(view.image, index / flight.frame_rate)
            cues.append(_cue(index, camera, flight, start_time))
    path.with_suffix(".SRT").write_text("".join(cues), encoding="utf-8")
    return path
