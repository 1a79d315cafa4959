"""Cuts a video file and its telemetry into messages."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

from skysweep.errors import InputError
from skysweep.telemetry.pose import PoseTrack
from skysweep.telemetry.srt import Telemetry, find_srt, read_srt
from skysweep.transport.messages import Chunk, Recording
from skysweep.video.files import printable
from skysweep.video.reader import Packet, VideoFile

_CHUNK_S = 0.5
_CHUNK_BYTES = 512 * 2**10


def read_chunks(
    video: VideoFile, drone: str, on_error: Callable[[InputError], None], *, simulated: bool = False
) -> Iterator[Chunk]:
    """The whole recording, ending with a `last` chunk even where the file is damaged.

    Damage goes to `on_error`, as does telemetry that cannot be read: the people are still worth finding.
    """
    telemetry = _telemetry(video.path, on_error)
    recording = Recording(
        drone=drone,
        id=_fingerprint(video.path),
        source=printable(video.path.name),
        started_at=max(telemetry.started_at or video.started_at, 0),
        simulated=simulated,
    )
    for sequence, packets in enumerate(_runs(video, on_error)):
        times = [packet.video_time_s for packet in packets]
        poses = telemetry.poses.covering(min(times), max(times)) if packets else []
        yield Chunk(
            recording=recording,
            sequence=sequence,
            codec=video.codec,
            packets=packets,
            poses=poses,
            last=not packets,
        )


def _telemetry(video: Path, on_error: Callable[[InputError], None]) -> Telemetry:
    if (srt := find_srt(video)) is not None:
        try:
            return read_srt(srt)
        except InputError as error:
            on_error(InputError(f"{error}; people in {video.name} will have no position"))
    return Telemetry(PoseTrack(), None)


def _fingerprint(path: Path) -> str:
    """The same for a copy of the file, so that sending it again counts nobody twice."""
    with path.open("rb") as file:
        return hashlib.sha256(b"%d:" % path.stat().st_size + file.read(2**20)).hexdigest()[:16]


def _runs(video: VideoFile, on_error: Callable[[InputError], None]) -> Iterator[list[Packet]]:
    """Runs of packets, then an empty one. A keyframe travels alone, so that it is never kept waiting."""
    run: list[Packet] = []
    try:
        for packet in video.packets():
            if packet.keyframe and run:
                yield run
                run = []
            run.append(packet)
            span_s = abs(packet.video_time_s - run[0].video_time_s)
            if packet.keyframe or span_s >= _CHUNK_S or sum(len(each.data) for each in run) >= _CHUNK_BYTES:
                yield run
                run = []
    except InputError as error:
        on_error(error)
    if run:
        yield run
    yield []
