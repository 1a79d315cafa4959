"""Puts one recording's chunks in order, and keeps account of which were analysed, deferred or missing."""

from typing import NamedTuple

import msgspec

from skysweep.footage.transport.log import LogPosition
from skysweep.footage.transport.messages import Chunk, Recording
from skysweep.geo.earth import Position
from skysweep.search.store.backlog import Segment

SEGMENT_S = 10.0
GOP_CHUNKS = 64
"""How far to look for the chunks that share a keyframe with a late one."""

_SEGMENT_BYTES = 16 * 2**20
_MOST_BYTES = 64 * 2**20
"""Video with no keyframes is cut here all the same, since a stretch is read into memory."""

_KEPT_HOLES = 64
_TRACK_STEP_S = 2.0


class BufferedChunk(NamedTuple):
    chunk: Chunk
    place: LogPosition
    size_bytes: int
    position: Position | None
    """Roughly where the drone was."""


class ChunkPosition(msgspec.Struct):
    """A chunk. No later one is before `place`."""

    sequence: int
    place: LogPosition
    video_time_s: float
    position: Position | None


class Hole(msgspec.Struct):
    """Chunks that have not come."""

    first: int
    last: int
    lead: LogPosition
    """Of the keyframe before them."""
    tail: LogPosition
    """Of the chunks after them."""
    lane: int | None = None


class Cursor(msgspec.Struct):
    """Where another actor would take a recording up."""

    sequence: int = 0
    """The chunks before it are analysed, in the backlog, or in `holes`."""
    lane: int = 0
    deferred: bool = False
    """Whether some of the lane is in the backlog, so that live looks need another."""
    keyframe: ChunkPosition | None = None
    holes: list[Hole] = []
    learned: dict[str, float] = {}


class ReorderBuffer:
    """Each chunk is added, and later taken: live or deferred."""

    def __init__(self, recording: Recording, cursor: Cursor) -> None:
        self.recording = recording
        self.now = cursor
        """As it would be if all that has been taken were finished with."""
        self.pending: dict[int, BufferedChunk] = {}
        self.pending_bytes = 0
        self.segments: list[Segment] = []
        """Closed, and still to be stored."""
        self._redo: tuple[LogPosition, Cursor] | None = None
        self._open: Segment | None = None
        self._unmarked_bytes = self._newest = 0
        self._lead = cursor.keyframe.place if cursor.keyframe else None
        if cursor.keyframe and cursor.keyframe.sequence >= cursor.sequence:
            cursor.keyframe = None  # It has to be read again first.

    @property
    def head(self) -> BufferedChunk | None:
        """The next chunk, or the first after a hole."""
        if not self.pending:
            return None
        return self.pending.get(self.now.sequence) or self.pending[min(self.pending)]

    @property
    def needed_from(self) -> LogPosition | None:
        """The first record that another actor would have to read again."""
        held = [self._redo[0]] if self._redo else []
        return min([*held, *(each.place for each in self.pending.values())], default=None)

    @property
    def cursor(self) -> Cursor:
        """What to store with `needed_from` and `segments`."""
        cursor = self._redo[1] if self._redo else self.now
        holes = [hole for hole in self.now.holes if hole.last < cursor.sequence]
        return msgspec.structs.replace(cursor, holes=holes, learned=self.now.learned)

    def add(self, item: BufferedChunk) -> bool:
        """Whether it is now pending. A late chunk goes straight to the backlog, and a duplicate nowhere."""
        sequence, self._newest = item.chunk.sequence, item.place.offset
        if sequence >= self.now.sequence and sequence not in self.pending:
            self.pending[sequence] = item
            self.pending_bytes += item.size_bytes
            return True
        if hole := next((each for each in self.now.holes if each.first <= sequence <= each.last), None):
            self._fill(hole, item)
        return False

    def go_live(self, item: BufferedChunk) -> None:
        """Before taking `item` live, after a break."""
        self.settle()
        if self.now.deferred:
            self.now.lane, self.now.deferred = item.chunk.sequence, False

    def take_live(self, item: BufferedChunk, can_resume: bool) -> None:
        """`can_resume` if analysis could start again at this chunk and lose nothing."""
        if can_resume or self._redo is None or self._unmarked_bytes > _MOST_BYTES:
            self._set_redo(item, mark=True)
        self._take(item)

    def defer(self, item: BufferedChunk, can_resume: bool) -> None:
        """Unless `can_resume`, a new stretch reaches back to the last chunk at which that held."""
        stretch = self._open
        if stretch:
            is_long = stretch.end_s - stretch.start_s >= SEGMENT_S or self._unmarked_bytes >= _SEGMENT_BYTES
            if (can_resume and is_long) or self._unmarked_bytes > _MOST_BYTES:
                self.settle()
                stretch, can_resume = None, True
        self.now.deferred = True
        if stretch is None:
            if can_resume or self._redo is None:
                self._set_redo(item, mark=can_resume)
            start = self.now.keyframe or self._mark(item)
            stretch = self._open = self._stretch(self.now.lane, start)
        elif can_resume:
            self.now.keyframe = self._mark(item)
        _extend(stretch, item, self._newest)
        self._take(item)

    def settle(self, ends: bool = False) -> None:
        """All that was taken live has been analysed, and the rest can go to the backlog."""
        if self._open:
            self._open.ends = ends
            self.segments.append(self._open)
        self._open = self._redo = None

    def _mark(self, item: BufferedChunk) -> ChunkPosition:
        earliest = min(each.place for each in self.pending.values())
        return ChunkPosition(item.chunk.sequence, earliest, item.chunk.start_s, item.position)

    def _set_redo(self, item: BufferedChunk, mark: bool) -> None:
        here = self._mark(item)
        if mark:
            self.now.keyframe = here
        self._redo, self._unmarked_bytes = (here.place, msgspec.structs.replace(self.now)), 0

    def _take(self, item: BufferedChunk) -> None:
        now, sequence = self.now, item.chunk.sequence
        if sequence > now.sequence:
            tail = self._mark(item).place
            hole = Hole(now.sequence, sequence - 1, self._lead or tail, tail)
            now.holes = [*now.holes, hole][-_KEPT_HOLES:]
        if item.chunk.starts_at_keyframe:
            self._lead = item.place
        now.sequence = sequence + 1
        del self.pending[sequence]
        self.pending_bytes -= item.size_bytes
        self._unmarked_bytes += item.size_bytes

    def _stretch(self, lane: int, start: ChunkPosition) -> Segment:
        return Segment(
            drone=self.recording.drone,
            recording=self.recording.id,
            lane=lane,
            first=start.sequence,
            last=start.sequence,
            first_offset=start.place.offset,
            last_offset=start.place.offset,
            arrived_at=start.place.arrived_at,
            started_at=self.recording.started_at,
            start_s=start.video_time_s,
            end_s=start.video_time_s,
            track=[start.position.to_coordinates()] if start.position else [],
            learned=self.now.learned,
            edition=self.recording.edition,
            source=self.recording.source,
        )

    def _fill(self, hole: Hole, item: BufferedChunk) -> None:
        """A late chunk goes to the backlog, with those that could not be decoded without it."""
        chunk, sequence = item.chunk, item.chunk.sequence
        # Lanes that start in a hole are negative, so that none is also a live one.
        lane = hole.lane if hole.lane is not None and sequence == hole.first else -1 - sequence
        lead = item.place if chunk.starts_at_keyframe else hole.lead
        parts = (
            Hole(hole.first, sequence - 1, hole.lead, min(hole.tail, item.place), hole.lane),
            Hole(sequence + 1, hole.last, lead, hole.tail, lane),
        )
        others = [each for each in self.now.holes if each is not hole]
        self.now.holes = [*others, *(each for each in parts if each.first <= each.last)][-_KEPT_HOLES:]
        if self._open and sequence > max(self._open.first, self.cursor.sequence):
            self._open.last_offset = item.place.offset
            return
        if not chunk.packets:
            return
        stretch = self.segments[-1] if self.segments else None
        if stretch is None or stretch.lane != lane or stretch.end_s - stretch.start_s >= SEGMENT_S:
            self.segments.append(
                stretch := self._stretch(lane, ChunkPosition(sequence, lead, chunk.start_s, item.position))
            )
        if hole.last - sequence < GOP_CHUNKS and hole.tail.offset < stretch.first_offset:
            stretch.first_offset, stretch.arrived_at = hole.tail
        _extend(stretch, item, self._newest)


def _extend(stretch: Segment, item: BufferedChunk, last_offset: int) -> None:
    stretch.last, stretch.last_offset = item.chunk.sequence, last_offset
    stretch.end_s = max([stretch.end_s, *(packet.video_time_s for packet in item.chunk.packets)])
    if position := item.position:  # The last point follows the drone, until another is due.
        is_due = len(stretch.track) < min(2 + (stretch.end_s - stretch.start_s) / _TRACK_STEP_S, 30)
        stretch.track[len(stretch.track) - (not is_due) :] = [position.to_coordinates()]
