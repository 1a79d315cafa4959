"""Cuts files into parts, which are saved one by one, and shares the parts among the cores."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from skysweep.footage.transport.messages import Chunk
from skysweep.pipeline.analysis.picker import SAME_FRAME_S
from skysweep.pipeline.analysis.recording import RecordingAnalyser
from skysweep.search.incidents.looks import Look

PART_S = 24.0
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

    def looks(self, analyser: RecordingAnalyser) -> Iterator[Look]:
        """This uses the part up, to free its video as it goes."""
        if self.continues:
            analyser.start_at(self.start_s + SAME_FRAME_S)
        while self.chunks:
            yield from analyser.feed(chunk := self.chunks.popleft())
        yield from analyser.finish(at_last_frame=not chunk.last)


class Assignment(NamedTuple):
    """The parts of one file that a thread analyses in order, each going on from what the last learned."""

    path: Path
    from_s: float
    until_s: float


def assign(lengths_s: Mapping[Path, float], workers: int) -> list[Assignment]:
    """Longest first. A file is cut only where the footage would otherwise not divide among the workers."""
    share_s, offset_s, found = sum(lengths_s.values()) / workers, 0.0, []
    for path, length_s in lengths_s.items():
        cuts_s = [
            at_s
            for n in range(1, workers)
            if PART_S / 2 < (at_s := n * share_s - offset_s) < length_s - PART_S / 2
        ]
        for from_s, until_s in pairwise([-math.inf, *cuts_s, math.inf]):
            # Each part goes to the side of a cut that its middle is on.
            assignment = Assignment(path, from_s - PART_S / 2, until_s - PART_S / 2)
            found.append((min(until_s, length_s) - max(from_s, 0), assignment))
        offset_s += length_s
    return [assignment for _, assignment in sorted(found, key=lambda pair: -pair[0])]


def split(chunks: Iterable[Chunk]) -> Iterator[Part]:
    """At the first keyframe after each 24 s or 64 MB."""
    part, size = Part(deque(), continues=False), 0
    for chunk in chunks:
        part.chunks.append(chunk)
        size += sum(len(packet.data) for packet in chunk.packets)
        if chunk.last:
            yield part
        elif chunk.starts_at_keyframe and (size > _PART_BYTES or chunk.start_s - part.start_s >= PART_S):
            yield part
            part, size = Part(deque([chunk]), continues=True), 0
