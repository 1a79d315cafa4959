"""Puts one recording's chunks in order, and keeps account of which were analysed, deferred or missing."""

from typing import NamedTuple

import msgspec

from skysweep.footage.transport.log import LogPosition
from skysweep.footage.transport.messages import Chunk, Recording
from skysweep.geo.earth import Position
from skysweep.search.incidents.records import STORED_NAMES
from skysweep.search.store.backlog import Segment

SEGMENT_S = 10.0
GOP_CHUNKS = 64
"""How far to look for the chunks that share a keyframe with a late one."""

_SEGMENT_BYTES = 16 * 2**20
_MOST_BYTES = 64 * 2**20
"""Video with no keyframes is cut here all the same, since a segment is read into memory."""

_KEPT_HOLES = 64
_TRACK_STEP_S = 2.0


class BufferedChunk(NamedTuple):
    chunk: Chunk
    place: LogPosition
    size_bytes: int
    position: Position | None
    """Roughly where the drone was, for drawing deferred video on the map."""


class ChunkPosition(msgspec.Struct):
    """Where to start reading the log in order to find a chunk and all later ones."""

    sequence: int
    place: LogPosition
    video_time_s: float
    position: Position | None


class Hole(msgspec.Struct, rename=STORED_NAMES):
    """Chunks that have not come."""

    first: int
    last: int
    lead: LogPosition
    """Where the keyframe before them is in the log."""
    tail: LogPosition
    """Where the chunks after them begin."""
    session: int | None = None


class Cursor(msgspec.Struct, rename=STORED_NAMES):
    """Where another actor would take a recording up."""

    sequence: int = 0
    """The chunks before it are analysed, in the backlog, or in `holes`."""
    session: int = 0
    deferred: bool = False
    """Whether some of the session is in the backlog, in which case going live starts a new session."""
    keyframe: ChunkPosition | None = None
    holes: list[Hole] = []
    learned: dict[str, float] = {}


class ReorderBuffer:
    """Holds chunks until each is taken, live or for the backlog, and knows where a restart must begin."""

    def __init__(self, recording: Recording, cursor: Cursor) -> None:
        self.recording = recording
        self.current = cursor
        """The cursor as it will be once every chunk that has been taken is finished with."""
        self.pending: dict[int, BufferedChunk] = {}
        self.pending_bytes = 0
        self.segments: list[Segment] = []
        """Those that are complete, and still to be committed."""
        self._restart: tuple[LogPosition, Cursor] | None = None
        self._open: Segment | None = None
        self._bytes_since_restart = self._newest_offset = 0
        self._last_keyframe = cursor.keyframe.place if cursor.keyframe else None
        if cursor.keyframe and cursor.keyframe.sequence >= cursor.sequence:
            cursor.keyframe = None  # The keyframe will be read again, and noted then.

    @property
    def head(self) -> BufferedChunk | None:
        """The next chunk, or the first after a hole."""
        if not self.pending:
            return None
        return self.pending.get(self.current.sequence) or self.pending[min(self.pending)]

    @property
    def needed_from(self) -> LogPosition | None:
        """The first record that another actor would have to read again."""
        held = [self._restart[0]] if self._restart else []
        return min([*held, *(each.place for each in self.pending.values())], default=None)

    @property
    def cursor(self) -> Cursor:
        """What to store with `needed_from` and `segments`."""
        cursor = self._restart[1] if self._restart else self.current
        holes = [hole for hole in self.current.holes if hole.last < cursor.sequence]
        return msgspec.structs.replace(cursor, holes=holes, learned=self.current.learned)

    def add(self, item: BufferedChunk) -> bool:
        """Whether it is now pending. A late chunk goes straight to the backlog, and a duplicate nowhere."""
        sequence, self._newest_offset = item.chunk.sequence, item.place.offset
        if sequence >= self.current.sequence and sequence not in self.pending:
            self.pending[sequence] = item
            self.pending_bytes += item.size_bytes
            return True
        if hole := next((each for each in self.current.holes if each.first <= sequence <= each.last), None):
            self._fill(hole, item)
        return False

    def go_live(self, item: BufferedChunk) -> None:
        """Call this before taking `item` live after a deferral. It starts a new session."""
        self.close_segment()
        if self.current.deferred:
            self.current.session, self.current.deferred = item.chunk.sequence, False

    def take_live(self, item: BufferedChunk, can_resume: bool) -> None:
        """`can_resume` says that a restart at this chunk would lose nothing."""
        if can_resume or self._restart is None or self._bytes_since_restart > _MOST_BYTES:
            self._set_restart(item, at_keyframe=True)
        self._take(item)

    def defer(self, item: BufferedChunk, can_resume: bool) -> None:
        """Add the chunk to the open segment. A new one starts at the last chunk where a restart is safe."""
        segment = self._open
        if segment:
            is_long = (
                segment.end_s - segment.start_s >= SEGMENT_S or self._bytes_since_restart >= _SEGMENT_BYTES
            )
            if (can_resume and is_long) or self._bytes_since_restart > _MOST_BYTES:
                self.close_segment()
                segment, can_resume = None, True
        self.current.deferred = True
        if segment is None:
            if can_resume or self._restart is None:
                self._set_restart(item, at_keyframe=can_resume)
            start = self.current.keyframe or self._position_of(item)
            segment = self._open = self._new_segment(self.current.session, start)
        elif can_resume:
            self.current.keyframe = self._position_of(item)
        _extend(segment, item, self._newest_offset)
        self._take(item)

    def close_segment(self, ends: bool = False) -> None:
        """Call this once all that was taken live has been analysed. The deferred rest becomes a segment."""
        if self._open:
            self._open.ends = ends
            self.segments.append(self._open)
        self._open = self._restart = None

    def _position_of(self, item: BufferedChunk) -> ChunkPosition:
        earliest = min(each.place for each in self.pending.values())
        return ChunkPosition(item.chunk.sequence, earliest, item.chunk.start_s, item.position)

    def _set_restart(self, item: BufferedChunk, at_keyframe: bool) -> None:
        here = self._position_of(item)
        if at_keyframe:
            self.current.keyframe = here
        self._restart, self._bytes_since_restart = (here.place, msgspec.structs.replace(self.current)), 0

    def _take(self, item: BufferedChunk) -> None:
        current, sequence = self.current, item.chunk.sequence
        if sequence > current.sequence:
            tail = self._position_of(item).place
            hole = Hole(current.sequence, sequence - 1, self._last_keyframe or tail, tail)
            current.holes = [*current.holes, hole][-_KEPT_HOLES:]
        if item.chunk.starts_at_keyframe:
            self._last_keyframe = item.place
        current.sequence = sequence + 1
        del self.pending[sequence]
        self.pending_bytes -= item.size_bytes
        self._bytes_since_restart += item.size_bytes

    def _new_segment(self, session: int, start: ChunkPosition) -> Segment:
        return Segment(
            drone=self.recording.drone,
            recording=self.recording.id,
            session=session,
            first=start.sequence,
            last=start.sequence,
            first_offset=start.place.offset,
            last_offset=start.place.offset,
            arrived_at=start.place.arrived_at,
            started_at=self.recording.started_at,
            start_s=start.video_time_s,
            end_s=start.video_time_s,
            track=[start.position.to_coordinates()] if start.position else [],
            learned=self.current.learned,
            edition=self.recording.edition,
            source=self.recording.source,
        )

    def _fill(self, hole: Hole, item: BufferedChunk) -> None:
        """A late chunk goes to the backlog, with those that could not be decoded without it."""
        chunk, sequence = item.chunk, item.chunk.sequence
        # Sessions that start in a hole are negative, so that none is also a live one.
        session = hole.session if hole.session is not None and sequence == hole.first else -1 - sequence
        lead = item.place if chunk.starts_at_keyframe else hole.lead
        parts = (
            Hole(hole.first, sequence - 1, hole.lead, min(hole.tail, item.place), hole.session),
            Hole(sequence + 1, hole.last, lead, hole.tail, session),
        )
        others = [each for each in self.current.holes if each is not hole]
        self.current.holes = [*others, *(each for each in parts if each.first <= each.last)][-_KEPT_HOLES:]
        if self._open and sequence > max(self._open.first, self.cursor.sequence):
            self._open.last_offset = item.place.offset
            return
        if not chunk.packets:
            return
        segment = self.segments[-1] if self.segments else None
        if segment is None or segment.session != session or segment.end_s - segment.start_s >= SEGMENT_S:
            self.segments.append(
                segment := self._new_segment(
                    session, ChunkPosition(sequence, lead, chunk.start_s, item.position)
                )
            )
        if hole.last - sequence < GOP_CHUNKS and hole.tail.offset < segment.first_offset:
            segment.first_offset, segment.arrived_at = hole.tail
        _extend(segment, item, self._newest_offset)


def _extend(segment: Segment, item: BufferedChunk, last_offset: int) -> None:
    segment.last, segment.last_offset = item.chunk.sequence, last_offset
    segment.end_s = max([segment.end_s, *(packet.video_time_s for packet in item.chunk.packets)])
    if position := item.position:  # The track's last point moves with the drone until another is due.
        is_due = len(segment.track) < min(2 + (segment.end_s - segment.start_s) / _TRACK_STEP_S, 30)
        segment.track[len(segment.track) - (not is_due) :] = [position.to_coordinates()]
