"""Picks the frames of a recording that are worth decoding."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import av

from skysweep.core.types import Image
from skysweep.footage.transport.messages import Chunk
from skysweep.footage.video.decoder import LazyDecoder, frame_time_s
from skysweep.footage.video.files import decode_picture
from skysweep.footage.video.reader import PICTURE_CODEC, Codec, Packet, frame_to_image
from skysweep.geo.camera import Camera
from skysweep.geo.earth import distance_m, wrap_deg
from skysweep.pipeline.analysis.pace import Pace

SAME_FRAME_S = 0.001
"""Stored video times are rounded to a millisecond."""

_WORTH_A_LAST_LOOK = 0.4
"""A recording's last frame is analysed once the next look is this far towards being due."""
_MIN_INTERVAL_S = 0.2
_CHECK_EVERY_S = 0.09
_USUAL_KEYFRAME_INTERVAL_S = 1.0
_MISJUDGED = 1.05
"""A look may be this much overdue, since waiting a frame or two for a keyframe saves decoding dozens."""

CameraAt = Callable[[float, tuple[int, int]], Camera | None]


class Picked(NamedTuple):
    video_time_s: float
    image: Image


class FramePicker:
    """Turns one recording's chunks, in order, into pictures."""

    def __init__(
        self, first: Chunk, camera_at: CameraAt, pace: Pace, on_problem: Callable[[str], None]
    ) -> None:
        self.newest_time_s = 0.0
        self._camera_at, self._pace, self._on_problem = camera_at, pace, on_problem
        self._expected = first.sequence
        self._last: tuple[float, tuple[int, int]] | None = None
        self._last_camera: Camera | None = None
        self._codec: Codec | None = None
        self._decoder: LazyDecoder | None = None
        self._keyframe_at_s = self._checked_at_s = self._done_until_s = -math.inf
        self._looked_early = False
        self._required_s: deque[float] = deque()
        self._keyframe_interval_s = _USUAL_KEYFRAME_INTERVAL_S

    def is_new(self, chunk: Chunk) -> bool:
        """False for a duplicate, as when a recording is sent again from its start."""
        return chunk.sequence >= self._expected

    def looked_until(self, video_time_s: float) -> None:
        """Pick nothing up to this time, and go on as after a look at it."""
        self._done_until_s = video_time_s

    def require(self, video_times_s: Iterable[float]) -> None:
        """Pick the frames at these times too."""
        self._required_s = deque(sorted(video_times_s))

    def skip(self, chunk: Chunk) -> None:
        """Pass over a chunk, and the packets that are held, up to the next keyframe."""
        self._expected, self._decoder = chunk.sequence + 1, None
        self.newest_time_s = max([self.newest_time_s, *(packet.video_time_s for packet in chunk.packets)])

    def feed(self, chunk: Chunk) -> Iterator[Picked]:
        """The frames that this chunk makes due."""
        if not self.is_new(chunk):
            return
        if lost := chunk.sequence - self._expected:
            self._on_problem(f"{lost} of the video's messages went missing after {self.newest_time_s:.1f} s")
        self._expected = chunk.sequence + 1
        if chunk.codec == PICTURE_CODEC:
            yield from (
                Picked(each.video_time_s, decode_picture(each.data, chunk.recording.source))
                for each in chunk.packets
            )
            return
        if lost or chunk.codec != self._codec or self._decoder is None:
            self._decoder, self._codec = LazyDecoder(chunk.codec, self._on_problem), chunk.codec
            self._keyframe_at_s = -math.inf
        decoder = self._decoder
        for packet in chunk.packets:
            self.newest_time_s = max(self.newest_time_s, packet.video_time_s)
            decoder.push(packet)
            if packet.keyframe:
                if self._wants_keyframe(packet) | self._is_required(packet.video_time_s):
                    yield from self._take(decoder.keyframe())
            elif decoder.started and ((is_due := self._wants_other(packet)) or self._awaits_required()):
                # With B-frames, a required frame may come out some packets later, so each is decoded now.
                decoded = decoder.newest()
                if decoded and self._is_required(frame_time_s(decoded)) | is_due:
                    yield from self._take(decoded)

    def finish(self, surely: bool = False) -> Iterator[Picked]:
        """A look at the ground that came into view after the last one: if there is much, or `surely`."""
        if (
            self._decoder
            and self._decoder.started
            and (surely or self._awaits_required() or self._due(self.newest_time_s) >= _WORTH_A_LAST_LOOK)
        ):
            yield from self._take(self._decoder.newest(last=True))

    def _awaits_required(self) -> bool:
        return bool(self._required_s) and self._required_s[0] < self.newest_time_s + SAME_FRAME_S

    def _is_required(self, video_time_s: float) -> bool:
        """Call this for frames in the order that they are shown."""
        passed_s = -math.inf
        while self._required_s and self._required_s[0] < video_time_s + SAME_FRAME_S:
            passed_s = self._required_s.popleft()
        return video_time_s - passed_s < SAME_FRAME_S

    def _wants_keyframe(self, packet: Packet) -> bool:
        """A keyframe costs one decode, so it is taken unless the next will still be in time."""
        if 0 < (interval_s := packet.video_time_s - self._keyframe_at_s) < math.inf:
            self._keyframe_interval_s = interval_s
        self._keyframe_at_s, self._looked_early = packet.video_time_s, False
        if not (elapsed_s := self._elapsed_s(packet.video_time_s)):
            return False
        due = self._due(packet.video_time_s)
        return due >= 1 or due * (1 + self._keyframe_interval_s / elapsed_s) > 1

    def _wants_other(self, packet: Packet) -> bool:
        """This costs decoding all frames since the keyframe, so one that will be needed is taken early."""
        time_s = packet.video_time_s
        elapsed_s = self._elapsed_s(time_s)
        if elapsed_s >= _MISJUDGED * self._pace.longest_s:
            return True
        if elapsed_s < _MIN_INTERVAL_S or abs(time_s - self._checked_at_s) < _CHECK_EVERY_S:
            return False
        self._checked_at_s, due = time_s, self._due(time_s)
        to_come = due * (self._keyframe_at_s + self._keyframe_interval_s - time_s) / elapsed_s
        # Early in the interval the drone has moved so little that GPS jitter would pass for speed.
        early = not self._looked_early and due > 0.3 and 0 < to_come <= 1 and due + to_come > _MISJUDGED**2
        self._looked_early |= early
        return early or due >= _MISJUDGED

    def _take(self, decoded: av.VideoFrame | None) -> Iterator[Picked]:
        if decoded is None or (video_time_s := frame_time_s(decoded)) <= self._done_until_s + 1e-6:
            return
        # With B-frames, what comes out of the decoder is older than what went in.
        if self._last and self._last[0] - self._pace.longest_s < video_time_s <= self._last[0] + 1e-6:
            return
        image = frame_to_image(decoded, self._codec.rotation_deg if self._codec else 0)
        self._last, self._last_camera = (video_time_s, (image.shape[1], image.shape[0])), None
        yield Picked(video_time_s, image)

    def _elapsed_s(self, video_time_s: float) -> float:
        return abs(video_time_s - self._last[0]) if self._last else max(video_time_s - self._done_until_s, 0)

    def _due(self, video_time_s: float) -> float:
        """How much of the allowed time or movement has passed since the last look; 1 means all of it."""
        elapsed_s = self._elapsed_s(video_time_s)
        due = elapsed_s / self._pace.longest_s
        if self._last and elapsed_s >= _MIN_INTERVAL_S:
            last_time_s, size = self._last
            self._last_camera = self._last_camera or self._camera_at(last_time_s, size)
            if self._last_camera and (now := self._camera_at(video_time_s, size)):
                due = max(due, _view_moved(self._last_camera, now) / self._pace.furthest_share)
        return due


def _view_moved(before: Camera, now: Camera) -> float:
    """Roughly how far the view has moved, as a share of its shorter side."""
    pitch = math.radians(now.pitch_deg)
    flown = distance_m(before.position, now.position) * max(-math.sin(pitch), 0.0) / now.height_m
    turned_deg = math.hypot(
        wrap_deg(now.yaw_deg - before.yaw_deg) * math.cos(pitch), now.pitch_deg - before.pitch_deg
    )
    return (flown + math.radians(turned_deg)) * now.focal_px / min(now.width_px, now.height_px)
