"""Cuts a video or a photo, and its telemetry, into messages."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.files import printable, require_content
from skysweep.footage.card import Unread
from skysweep.footage.telemetry.load import count_lacking, load_telemetry
from skysweep.footage.telemetry.record import Telemetry
from skysweep.footage.transport.messages import MAX_MESSAGE_BYTES, Chunk, Recording, UnreadFile
from skysweep.footage.video.files import PICTURE_SUFFIXES, encode_jpeg, read_picture
from skysweep.footage.video.reader import PICTURE_CODEC, Packet, VideoFile
from skysweep.geo.optics import Optics
from skysweep.geo.pose import MAX_GAP_S

_CHUNK_S = 0.5
_CHUNK_BYTES = 512 * 2**10

OnError = Callable[[InputError], None]


def read_file(
    path: Path,
    drone: str,
    on_error: OnError,
    *,
    optics: Optics | None = None,
    log: Path | None = None,
    zone: tzinfo | None = None,
    simulated: bool = False,
) -> Iterator[Chunk]:
    """The whole recording, ending with a `last` chunk even where the file is damaged part-way.

    Such damage goes to `on_error`, as does telemetry that cannot be read: the people are still worth
    finding. A file that cannot be opened raises `InputError`.
    """

    def describe(file_clock: float, duration_s: float) -> tuple[Recording, Telemetry]:
        telemetry = _telemetry(path, log, zone, on_error)
        lens = telemetry.optics.model_copy(update=optics.model_dump(exclude_defaults=True) if optics else {})
        recording = Recording(
            drone=drone,
            id=fingerprint(path),
            source=printable(path.name),
            started_at=max(telemetry.started_at or file_clock, 0),
            optics=lens,
            simulated=simulated,
            edition=_digest(telemetry, lens),
            telemetry_grade=_grade(telemetry, lens, duration_s),
        )
        return recording, telemetry

    if path.suffix.lower() in PICTURE_SUFFIXES:
        packets = [Packet(0.0, True, _photo_bytes(path))]
        recording, telemetry = describe(path.stat().st_mtime, 0)
        codec, poses = PICTURE_CODEC, list(telemetry.poses)
        yield Chunk(recording=recording, sequence=0, codec=codec, packets=packets, poses=poses, last=True)
        return
    with VideoFile(path) as video:
        recording, telemetry = describe(video.started_at(zone), video.duration_s)
        chunk, sequence, damage = partial(Chunk, recording=recording, codec=video.codec), count(), None

        def until_damage() -> Iterator[Packet]:
            nonlocal damage
            try:
                yield from video.packets()
            except InputError as error:
                damage = printable(str(error).removeprefix(f"{path}: "))
                on_error(error)

        for packets in runs(until_damage()):
            times = [packet.video_time_s for packet in packets]
            poses = telemetry.poses.covering(min(times), max(times))
            yield chunk(sequence=next(sequence), packets=packets, poses=poses)
        yield chunk(sequence=next(sequence), packets=[], poses=[], last=True, damage=damage)


def unread_message(drone: str, file: Unread) -> UnreadFile:
    source, reason = printable(file.path.name), printable(file.reason)[:500]
    return UnreadFile(drone=drone, source=source, reason=reason, has_twin=file.has_twin)


def runs(packets: Iterable[Packet]) -> Iterator[list[Packet]]:
    """Groups packets into chunks. A keyframe travels alone, so that it is never kept waiting."""
    run: list[Packet] = []
    for packet in packets:
        if packet.keyframe and run:
            yield run
            run = []
        run.append(packet)
        span_s = abs(packet.video_time_s - run[0].video_time_s)
        if packet.keyframe or span_s >= _CHUNK_S or sum(len(each.data) for each in run) >= _CHUNK_BYTES:
            yield run
            run = []
    if run:
        yield run


def _photo_bytes(path: Path) -> bytes:
    require_content(path)
    if path.stat().st_size < MAX_MESSAGE_BYTES - 2**16:
        return path.read_bytes()
    return encode_jpeg(read_picture(path))


def _telemetry(path: Path, log: Path | None, zone: tzinfo | None, on_error: OnError) -> Telemetry:
    try:
        return load_telemetry(path, log, zone)
    except InputError as error:
        on_error(InputError(f"{error}; people in {path.name} will have no position"))
        return Telemetry()


def _digest(telemetry: Telemetry, lens: Optics) -> str:
    """A hash of everything that decides where and when a person is placed."""
    digest = hashlib.sha256(f"{telemetry.started_at} {lens.model_dump_json()}".encode())
    for name, values in sorted(telemetry.poses.to_columns().items()):
        digest.update(name.encode() + values.tobytes())
    return digest.hexdigest()[:8]


def _grade(telemetry: Telemetry, lens: Optics, duration_s: float) -> int:
    """Ten points for each thing that placing a person needs, if it is known throughout the recording."""
    if not (total := len(telemetry.poses)):
        return 0
    shares = {need: 1 - lacking / total for need, lacking in count_lacking(telemetry.poses).items()}
    if lens.focal_35mm:
        shares["focal length"] = 1
    if lens.mount_pitch_deg is not None:  # A mount's angle is less exact than a gimbal's.
        shares["camera pitch"] = max(shares["camera pitch"], 0.5)
    times_s = np.clip(telemetry.poses.to_columns()["time_s"], 0, duration_s)
    covered_s = np.minimum(np.diff(times_s, append=duration_s), MAX_GAP_S).sum()
    return round(10 * sum(shares.values()) * (float(covered_s) / duration_s if duration_s else 1))


def fingerprint(path: Path) -> str:
    """An id that a copy of the file shares, so that sending it again counts nobody twice."""
    with path.open("rb") as file:
        return hashlib.sha256(b"%d:" % path.stat().st_size + file.read(2**20)).hexdigest()[:16]
