"""Finds the video of a moment: kept with the operation, in a scanned file, or in the packet log."""

from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from skysweep.core.errors import InputError, MissingError
from skysweep.core.files import printable, require_content
from skysweep.core.settings import Settings
from skysweep.core.types import Image
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.chunking import fingerprint
from skysweep.footage.transport.log import PacketLog
from skysweep.footage.video.files import PICTURE_SUFFIXES
from skysweep.footage.video.reader import PICTURE_CODEC, Codec, Packet, VideoFile
from skysweep.search.incidents.run import BestSighting
from skysweep.search.media.excerpts import Excerpt, Span
from skysweep.search.media.replay import chunks_between
from skysweep.search.store.store import Store

CLIP_BEFORE_S, CLIP_AFTER_S = 2.0, 3.0

_CRASH_MARGIN_S = 15.0
"""A clip decodes from the keyframe before it, which can be ten seconds back."""
_REORDER_S = 1.0
"""A frame can need others that are shown this much later."""

Kind = Literal["frame", "clip"]
_Video = Generator[tuple[Codec, Packet], None, None]


class Moment(NamedTuple):
    """One frame of one drone's recording."""

    drone: str
    recording: str
    video_time_s: float

    @classmethod
    def of(cls, best: BestSighting) -> "Moment":
        return cls(best.drone, best.recording, best.video_time_s)

    def field(self, kind: Kind) -> str:
        """The name under which the store keeps it. People in one frame share it."""
        return f"{kind}:{self.recording}:{self.video_time_s:.3f}:{self.drone}"

    def span(self, kind: Kind) -> Span:
        before_s, after_s = (CLIP_BEFORE_S, CLIP_AFTER_S) if kind == "clip" else (0, 0)
        return Span(self.video_time_s - before_s, self.video_time_s, self.video_time_s + after_s)


def remember_files(store: Store, files: Iterable[Path], sources: set[str]) -> None:
    """Note where the scanned files of these names are, so that their video can be shown while they exist."""
    for path in files:
        if printable(path.name) in sources and path.is_file():
            store.media.set_file(fingerprint(path), path.resolve())


class Footage:
    """Its methods raise `MissingError`, with the reason, where there is no video."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    def image(self, moment: Moment) -> Image:
        """The whole frame, upright."""
        return self._excerpt(moment, "frame").image_at(moment.video_time_s)

    def clip(self, moment: Moment) -> Excerpt:
        """The seconds of video round the moment, in a form that a browser plays."""
        hole = self._store.editions.hole(moment.recording, moment.drone)
        if hole and any(abs(at_s - moment.video_time_s) < _CRASH_MARGIN_S for at_s in hole.crashed_at_s):
            raise MissingError("the video near there crashes the decoder")
        return self._excerpt(moment, "clip").playable(moment.span("clip").start_s)

    def is_whole(self, moment: Moment) -> bool:
        """Whether the whole clip exists yet, which it does not while the drone is still flying it."""
        drone = self._store.drone(moment.drone)
        if drone.recording != moment.recording or drone.to_json()["state"] != "live":
            return True
        return (drone.video_time_s or 0) >= moment.span("clip").end_s

    def _excerpt(self, moment: Moment, kind: Kind) -> Excerpt:
        if kept := self._store.media.excerpt(moment.field(kind)):
            return Excerpt.unpack(kept)
        path, span = self._store.media.file(moment.recording), moment.span(kind)
        video = _from_file(path, moment, span) if path else self._from_log(moment, span)
        with closing(video):
            return Excerpt.cut(video, span)

    def _from_log(self, moment: Moment, span: Span) -> _Video:
        between = moment.drone, moment.recording, span.start_s, span.end_s + _REORDER_S
        for chunk in chunks_between(self._log, self._store, *between):
            yield from ((chunk.codec, packet) for packet in chunk.packets)

    @cached_property
    def _log(self) -> PacketLog:
        return open_log(self._settings)


def _from_file(path: Path, moment: Moment, span: Span) -> _Video:
    try:
        require_content(path)
        # This also keeps an archive from elsewhere from naming whatever file it likes.
        if fingerprint(path) != moment.recording:
            raise InputError(f"{path} has changed")
        if path.suffix.lower() in PICTURE_SUFFIXES:
            yield PICTURE_CODEC, Packet(0.0, True, path.read_bytes())
            return
        # A video that a crash cut off still shows what came before.
        with VideoFile(path) as video, suppress(InputError):
            codec = video.codec
            video.seek(span.start_s - _REORDER_S)
            for packet in video.packets():
                yield codec, packet
    except (InputError, OSError) as error:
        raise MissingError(f"the scanned file {printable(path.name)} has been moved or changed") from error
