"""Finds people in pictures and videos, with no service running."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.footage.video.files import read_picture
from skysweep.vision.ensemble import LocalEnsemble
from skysweep.vision.scales import StreamScales, search_scales
from skysweep.vision.spec import DetectorSpec
from skysweep.vision.types import DEFAULT_MIN_SCORE, Analysis, Weather


class Person(NamedTuple):
    """One box, as x0, y0, x1, y1 in the original's pixels, and the chance that it is right."""

    box: tuple[float, float, float, float]
    score: float
    label: str = "person"
    """The class, for a model of your own that has several."""


@dataclass(frozen=True)
class Result:
    """What one picture or frame shows."""

    people: list[Person]
    """Strongest first."""
    weather: Weather
    image: Image = field(repr=False, compare=False)
    video_time_s: float | None = None


class Finder:
    """Loads the models once. One thread at a time may use it.

    Args:
        model_dir: A folder from `skysweep export`, in place of the shipped models.
        min_score: Lower finds more of the hard cases, and more rocks; higher gives only sure ones.
    """

    def __init__(
        self, model_dir: str | PathLike[str] | None = None, min_score: float = DEFAULT_MIN_SCORE
    ) -> None:
        if not 0 <= min_score <= 1:
            raise InputError(f"the least score must be from 0 to 1, not {min_score}")
        folder = None if model_dir is None else Path(model_dir)
        self._ensemble = LocalEnsemble(folder)
        self._classes = DetectorSpec.load(folder).classes
        self._min_score = min_score

    def detect(self, picture: str | PathLike[str] | Image) -> Result:
        """Search a picture file, or a height × width × 3 array of bytes in blue, green, red order."""
        image = picture if isinstance(picture, np.ndarray) else read_picture(Path(picture))
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(f"expected height × width × 3 of uint8, not {image.shape} of {image.dtype}")
        image = np.ascontiguousarray(image)
        return self._result(image, search_scales(self._ensemble, image), None)

    def detect_video(self, video: str | PathLike[str]) -> Iterator[Result]:
        """Search every frame. A damaged file raises `InputError` after the frames that could be read."""
        from skysweep.footage.video.reader import VideoFile  # A picture need not wait for FFmpeg to load.

        scales = StreamScales(self._ensemble)
        with VideoFile(Path(video)) as file:
            for video_time_s, image in file.frames():
                yield self._result(image, scales.update(image), video_time_s)

    def _result(self, image: Image, analysis: Analysis, video_time_s: float | None) -> Result:
        found = analysis.detections
        rows = zip(found.boxes.tolist(), found.scores.tolist(), found.classes.tolist(), strict=True)
        people = [
            Person(tuple(box), score, self._classes[index])
            for box, score, index in rows
            if score >= self._min_score
        ]
        return Result(people, analysis.weather, image, video_time_s)
