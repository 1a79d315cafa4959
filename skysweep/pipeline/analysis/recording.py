"""The one analyser of a recording, which live video, the backlog and `scan` all call."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from skysweep.footage.transport.messages import Chunk
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.analysis.frame_analyser import FrameAnalyser
from skysweep.pipeline.analysis.frames import Frame, FrameSource
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.analysis.navigator import Navigator
from skysweep.pipeline.analysis.pace import Pace
from skysweep.pipeline.analysis.reanalysis import with_earlier_runs
from skysweep.search.incidents.looks import Look
from skysweep.search.store.editions import EarlierRun


class RecordingAnalyser:
    """Takes a recording's chunks in order, and gives a look for each frame that is worth analysing.

    It stores nothing: the caller merges the looks. Its work is done lazily, as they are iterated.

    Args:
        first: The chunk to start at, which should begin with a keyframe.
        on_problem: Gets a sentence for each missing or damaged piece of video.
        reports: The drone's poses that travel apart from its video.
        learned: That of the analyser which had the video just before.
        earlier: The runs that an earlier edition of this file left, whose frames are analysed too.
    """

    def __init__(
        self,
        models: Models,
        first: Chunk,
        on_problem: Callable[[str], None],
        reports: PoseTrack | None = None,
        learned: Mapping[str, float] | None = None,
        earlier: Sequence[EarlierRun] = (),
    ) -> None:
        settings, learned, reports = (
            models.settings,
            learned or {},
            PoseTrack() if reports is None else reports,
        )
        self.pace = Pace(settings.search, learned)
        self._navigator = Navigator(first.recording, reports, models.terrain, settings, learned)
        self.frames = FrameSource(first, self._navigator, self.pace, on_problem)
        self.frames.picker.require(run.best.video_time_s for run in earlier)
        self._frame_analyser = FrameAnalyser(
            models.ensemble, models.metres_per_pixel, settings.search.min_score, self.pace, learned
        )
        self._earlier, self._from_s = earlier, -math.inf
        self.spent_s: dict[str, float] = defaultdict(float)
        """The time taken by the stages `decode` and `analyse`. The caller may clear it."""

    @property
    def learned(self) -> dict[str, float]:
        """The pace, height, weather and delay so far, with which another analyser can go on."""
        return self.pace.learned | self._navigator.learned | self._frame_analyser.learned

    def start_at(self, video_time_s: float) -> None:
        """Give no look before this time. Earlier frames still show how the ground moves."""
        self._from_s = video_time_s

    def feed(self, chunk: Chunk) -> Iterator[Look]:
        return self._looks(self.frames.feed(chunk))

    def flush(self) -> Iterator[Look]:
        """The looks whose frames were waiting for a pose, at a break in the video."""
        return self._looks(self.frames.flush())

    def finish(self, at_last_frame: bool = False) -> Iterator[Look]:
        """As `flush`, and then a look at the last frame: if it shows much new ground, or if asked."""
        return self._looks(self.frames.finish(at_last_frame))

    def _looks(self, frames: Iterator[Frame]) -> Iterator[Look]:
        while True:
            started = time.perf_counter()
            frame = next(frames, None)
            self.spent_s["decode"] += (decoded := time.perf_counter()) - started
            if frame is None:
                return
            if frame.video_time_s >= self._from_s:
                self._from_s = -math.inf
                look = with_earlier_runs(self._frame_analyser.analyse(frame), frame, self._earlier)
                self.spent_s["analyse"] += time.perf_counter() - decoded
                del frame  # The caller may pause here for long, and a picture is large.
                yield look
