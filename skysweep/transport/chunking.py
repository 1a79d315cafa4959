"""Cuts a video or a photo, and its telemetry, into messages."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from skysweep.errors import InputError
from skysweep.geo.optics import Optics
from skysweep.telemetry.load import Telemetry, load_telemetry
from skysweep.transport.messages import MAX_MESSAGE_BYTES, Chunk, Recording
from skysweep.video.files import PICTURE_SUFFIXES, encode_jpeg, printable, read_picture, require_content
from skysweep.video.reader import PICTURE_CODEC, Packet, VideoFile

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
    simulated: bool = False,
) -> Iterator[Chunk]:
    """The whole recording, ending with a `last` chunk even where the file is damaged part-way.

    Such damage goes to `on_error`, as does telemetry that cannot be read: the people are still worth
    finding. A file that cannot be opened raises `InputError`.
    """

    def describe(file_clock: float) -> tuple[Recording, Telemetry]:
        telemetry = _telemetry(path, log, on_error)
        chosen = optics.model_dump(exclude_defaults=True) if optics else {}
        recording = Recording(
            drone=drone,
            id=fingerprint(path),
            source=printable(path.name),
            started_at=max(telemetry.started_at or file_clock, 0),
            optics=telemetry.optics.model_copy(update=chosen),
            simulated=simulated,
        )
        return recording, telemetry

    if path.suffix.lower() in PICTURE_SUFFIXES:
        packets = [Packet(0.0, True, _photo_bytes(path))]
        recording, telemetry = describe(path.stat().st_mtime)
        poses = list(telemetry.poses)
        yield Chunk(
            recording=recording, sequence=0, codec=PICTURE_CODEC, packets=packets, poses=poses, last=True
        )
        return
    with VideoFile(path) as video:
        recording, telemetry = describe(video.started_at)
        sequence, codec = 0, video.codec
        for packets in runs(_until_damage(video.packets(), on_error)):
            times = [packet.video_time_s for packet in packets]
            poses = telemetry.poses.covering(min(times), max(times))
            yield Chunk(recording=recording, sequence=sequence, codec=codec, packets=packets, poses=poses)
            sequence += 1
        yield Chunk(recording=recording, sequence=sequence, codec=codec, packets=[], poses=[], last=True)


def runs(packets: Iterable[Packet]) -> Iterator[list[Packet]]:
    """The packets of each chunk. A keyframe travels alone, so that it is never kept waiting."""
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


def _until_damage(packets: Iterator[Packet], on_error: OnError) -> Iterator[Packet]:
    try:
        yield from packets
    except InputError as error:
        on_error(error)


def _photo_bytes(path: Path) -> bytes:
    require_content(path)
    if path.stat().st_size < MAX_MESSAGE_BYTES - 2**16:
        return path.read_bytes()
    return encode_jpeg(read_picture(path))


def _telemetry(path: Path, log: Path | None, on_error: OnError) -> Telemetry:
    try:
        return load_telemetry(path, log)
    except InputError as error:
        on_error(InputError(f"{error}; people in {path.name} will have no position"))
        return Telemetry()


def fingerprint(path: Path) -> str:
    """The same for a copy of the file, so that sending it again counts nobody twice."""
    with path.open("rb") as file:
        return hashlib.sha256(b"%d:" % path.stat().st_size + file.read(2**20)).hexdigest()[:16]
