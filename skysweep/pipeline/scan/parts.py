"""Cuts a recording into parts that can be analysed side by side."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from skysweep.footage.transport.messages import Chunk
from skysweep.pipeline.analysis.recording import Frame, Frames

_PART_S = 24.0
_PART_BYTES = 64 * 2**20


@dataclass
class Part:
    """Each shares its last keyframe with the next, so the ground is followed across the cut."""

    chunks: deque[Chunk]
    continues: bool
    """Whether the part before has looked at the first frame."""

    @property
    def first(self) -> Chunk:
        return self.chunks[0]

    @property
    def start_s(self) -> float:
        return self.first.start_s

    def frames(self, frames: Frames) -> Iterator[Frame]:
        """The frames to analyse. This uses the part up, to free its video as it goes."""
        shared_s = self.start_s if self.continues else None
        for frame in self._picked(frames):
            if shared_s is None or abs(frame.video_time_s - shared_s) > 1e-5:
                yield frame

    def _picked(self, frames: Frames) -> Iterator[Frame]:
        while self.chunks:
            yield from frames.feed(chunk := self.chunks.popleft())
        yield from frames.finish(last_look=None if chunk.last else True)


def split(chunks: Iterable[Chunk]) -> Iterator[Part]:
    """At the first keyframe after each 24 s or 64 MB."""
    part, size = Part(deque(), continues=False), 0
    for chunk in chunks:
        part.chunks.append(chunk)
        size += sum(len(packet.data) for packet in chunk.packets)
        if chunk.last:
            yield part
        elif chunk.starts_at_keyframe and (size > _PART_BYTES or chunk.start_s - part.start_s >= _PART_S):
            yield part
            part, size = Part(deque([chunk]), continues=True), 0
