"""From one recording's chunks to the frames to analyse, each with where it was taken."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from skysweep.core.types import Image
from skysweep.footage.transport.messages import Chunk, Recording
from skysweep.footage.video.motion import Motion, MotionEstimator
from skysweep.footage.video.reader import PICTURE_CODEC
from skysweep.geo.view import View
from skysweep.pipeline.analysis.navigator import Navigator
from skysweep.pipeline.analysis.pace import Pace
from skysweep.pipeline.analysis.picker import FramePicker, Picked
from skysweep.search.incidents.looks import FrameLocation

_POSE_WAIT_S = 3.0
_GAP_INTERVALS = 2.0
"""Frames this many times further apart than the pace allows have a gap between them."""
_LEAST_SKIP_S = 0.1


@dataclass(frozen=True)
class Frame:
    recording: Recording
    video_time_s: float
    image: Image
    location: FrameLocation
    view: View | None
    motion: Motion | None
    gap_s: float
    """Video that was passed over since the last frame, as when it could not be decoded."""
    is_photo: bool


class FrameSource:
    """Gives each picked frame its pose and motion. One whose pose is still on the way is held back."""

    def __init__(
        self, first: Chunk, navigator: Navigator, pace: Pace, on_problem: Callable[[str], None]
    ) -> None:
        self._recording, self._navigator, self._pace = first.recording, navigator, pace
        self._is_photo = first.codec == PICTURE_CODEC
        self.picker = FramePicker(first, navigator.rough_camera, pace, on_problem)
        self._motion = MotionEstimator()
        self._held: deque[Picked] = deque()
        self._skipped_s = 0.0
        # After a restart, what came before the first chunk has been dealt with.
        self._looked_at_s = first.start_s

    @property
    def unseen_s(self) -> float:
        """The gap between the last frame and the end of the video so far."""
        return self._gap_s(self.picker.newest_time_s)

    def looked_until(self, video_time_s: float) -> None:
        """Before the first chunk: go on from a look that was taken at this time."""
        self.picker.looked_until(video_time_s)
        self._looked_at_s = video_time_s

    def skip(self, chunk: Chunk) -> None:
        """Pass over a chunk undecoded, and leave a gap however short it is."""
        before_s = self.picker.newest_time_s or chunk.start_s
        self.picker.skip(chunk)
        self._skipped_s = max(self._skipped_s + self.picker.newest_time_s - before_s, _LEAST_SKIP_S)

    def can_resume_at(self, chunk: Chunk) -> bool:
        """Whether starting again from this chunk, which is next, would lose nothing."""
        return chunk.starts_at_keyframe and self.picker.is_new(chunk) and not self._held

    def feed(self, chunk: Chunk) -> Iterator[Frame]:
        """The frames that this chunk makes ready."""
        self._navigator.add_poses(chunk.poses)
        yield from self._release()
        for picked in self.picker.feed(chunk):
            self._held.append(picked)
            yield from self._release()

    def _release(self) -> Iterator[Frame]:
        """The frames whose poses have come, or have been waited for long enough."""
        while self._held:
            video_time_s = self._held[0].video_time_s
            if (
                self._navigator.awaits_pose(video_time_s)
                and self.picker.newest_time_s - video_time_s < _POSE_WAIT_S
            ):
                return
            yield self._frame(self._held.popleft())

    def flush(self) -> Iterator[Frame]:
        """The frames that are held, without waiting any longer for their poses."""
        while self._held:
            yield self._frame(self._held.popleft())

    def finish(self, at_last_frame: bool = False) -> Iterator[Frame]:
        yield from self.flush()
        yield from map(self._frame, self.picker.finish(surely=at_last_frame))

    def _frame(self, picked: Picked) -> Frame:
        video_time_s, image = picked
        motion = None if self._is_photo else self._motion.update(image)
        location, view = self._navigator.locate(video_time_s, (image.shape[1], image.shape[0]), motion)
        gap_s, self._looked_at_s, self._skipped_s = self._gap_s(video_time_s), video_time_s, 0.0
        return Frame(self._recording, video_time_s, image, location, view, motion, gap_s, self._is_photo)

    def _gap_s(self, video_time_s: float) -> float:
        elapsed_s = video_time_s - self._looked_at_s
        longest_s = self._pace.longest_s
        overdue_s = elapsed_s - longest_s if elapsed_s > max(_GAP_INTERVALS * longest_s, 1.0) else 0.0
        return max(overdue_s, self._skipped_s)
