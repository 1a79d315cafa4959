"""The video that every drone of a load test sends, held once in memory."""

import hashlib
import logging
import tempfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from skysweep.core.errors import InputError, raise_error
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.messages import Chunk
from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.lab.loadtest.scoring import read_truth
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import DEFAULT_CENTRE, draw_scene, scatter_people

MAX_VIDEO_BYTES = 512 * 2**20

_SHORTEST_S = 2.0
_CLEARANCE_M = 400.0
"""The gap between two plots. Merging looks 150 m round a view for people who have walked."""
_CLEARANCE_HEIGHTS = 10.0

FLIGHT = Flight(
    duration_s=20 + 1 / 30,  # Ends on a keyframe, so that the end of a lap costs no more than its middle.
    speed_m_s=5,
    height_m=30,
    pitch_deg=-80,
    size_px=(1920, 1080),
    frame_rate=30,
    bit_rate_mbit_s=4,
    start_time=datetime(2026, 1, 1, tzinfo=UTC),
)
_PEOPLE = tuple(scatter_people(6, size_m=(84, 26), seed=2))

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadFootage:
    name: str
    chunks: list[Chunk]
    people: list[Position] | None = None
    """Where the people really are, if that is known."""
    hard: tuple[Position, ...] = ()

    @cached_property
    def ready_s(self) -> list[float]:
        """For each chunk, the video time by which the camera has taken all of its frames."""
        times = [0.0]
        for chunk in self.chunks:
            times.append(max([times[-1], *(packet.video_time_s for packet in chunk.packets)]))
        return times[1:]

    @cached_property
    def frames(self) -> int:
        return sum(len(chunk.packets) for chunk in self.chunks)

    @property
    def duration_s(self) -> float:
        return self.ready_s[-1] * self.frames / max(self.frames - 1, 1)

    @property
    def description(self) -> str:
        codec, mbit_s = self.chunks[0].codec, 8e-6 * self.size_bytes / self.duration_s
        return (
            f"{self.name}: {self.duration_s:.0f} s, {codec.width_px} × {codec.height_px} at "
            f"{self.frames / self.duration_s:.0f} frames a second, {mbit_s:.1f} Mbit/s"
        )

    @cached_property
    def size_bytes(self) -> int:
        return sum(len(packet.data) for chunk in self.chunks for packet in chunk.packets)

    @cached_property
    def centre(self) -> Position:
        return self._track[len(self._track) // 2] if self._track else DEFAULT_CENTRE

    @cached_property
    def spacing_m(self) -> float:
        """Copies of the flight this far apart see none of each other's people."""
        reach_m = max((distance_m(self.centre, position) for position in self._track), default=0)
        height_m = max((pose.height_m or 0 for chunk in self.chunks for pose in chunk.poses), default=0)
        return 2 * reach_m + max(_CLEARANCE_M, _CLEARANCE_HEIGHTS * height_m)

    @cached_property
    def _track(self) -> list[Position]:
        return [position for chunk in self.chunks for pose in chunk.poses if (position := pose.position)]


def read_footage(video: Path, truth: Path | None = None) -> LoadFootage:
    """A video with its telemetry. Damage is refused: it would be measured as a fault of the server."""
    if video.is_file() and video.stat().st_size > MAX_VIDEO_BYTES:
        raise InputError(f"{video}: over {MAX_VIDEO_BYTES >> 20} MiB; cut a shorter clip, which is looped")
    people, hard = read_truth(truth) if truth else (None, [])
    chunks = list(read_file(video, "load", raise_error, simulated=True))
    footage = LoadFootage(chunks[0].recording.source, chunks, people, tuple(hard))
    if footage.duration_s < _SHORTEST_S:
        raise InputError(f"{video}: a load test needs at least {_SHORTEST_S:g} s of video")
    return footage


def simulated_footage(cache_dir: Path) -> LoadFootage:
    """A 1080p30 pass over six people, drawn the first time and kept in the cache."""
    version = hashlib.sha256(repr((FLIGHT, _PEOPLE)).encode()).hexdigest()[:8]
    video = cache_dir / f"loadtest-{version}" / "simulated.mp4"
    if not video.exists():
        logger.info("Drawing the simulated flight, once, into %s", video.parent)
        video.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=video.parent) as folder:
            drawn = write_flight(draw_scene(_PEOPLE, (170, 90), seed=2), FLIGHT, Path(folder) / video.name)
            drawn.with_suffix(".SRT").replace(video.with_suffix(".SRT"))
            drawn.replace(video)  # Last, so that a drawing which was interrupted counts as absent.
    people = [offset_to_position(DEFAULT_CENTRE, each.east_m, each.north_m) for each in _PEOPLE]
    return replace(read_footage(video), people=people)
