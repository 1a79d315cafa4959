"""From a frame to its sightings."""

import math

import numpy as np

from skysweep.geo.view import View
from skysweep.incidents.looks import Look, Sighting
from skysweep.pipeline.context import rescore
from skysweep.pipeline.crops import crop_picture
from skysweep.pipeline.frames import Frame
from skysweep.vision.boxes import distinct, joined, longer_sides, select
from skysweep.vision.scales import StreamScales, analyse_at
from skysweep.vision.types import Analysis, Detections, Ensemble, Weather

_MAX_DEPTH_RATIO = 3.5
"""Beyond this ratio of far to near ground, no one scale suits the whole frame."""

_KNOWN_FOCAL_SHARE = 0.1
_MIN_SIDE_PX = 320
_MAX_ENLARGED_PIXELS = 3840 * 2160
_MAX_ENLARGEMENT = 2.0

_CLOSER_LOOK = 2.0
_CLOSER_LOOK_EVERY = 4
_TOO_SMALL_PX = 12


def scale_for(view: View | None, metres_per_pixel: float) -> float | None:
    """The resizing that brings the ground to the detector's resolution, where telemetry can say."""
    if view is None or view.errors.focal_share > _KNOWN_FOCAL_SHARE:
        return None
    depths_m, camera = view.depths_m, view.camera
    if not depths_m.max() / depths_m.min() <= _MAX_DEPTH_RATIO:  # NaN where there is sky.
        return None
    scale = math.sqrt(depths_m.max() * depths_m.min()) / camera.focal_px / metres_per_pixel
    return _within_limits(scale, camera.width_px, camera.height_px)


def _within_limits(scale: float, width_px: int, height_px: int) -> float:
    largest = min(_MAX_ENLARGEMENT, max(math.sqrt(_MAX_ENLARGED_PIXELS / (width_px * height_px)), 1.0))
    return min(max(scale, _MIN_SIDE_PX / max(width_px, height_px)), largest)


class FrameAnalyser:
    """Analyses one recording's frames, in order."""

    def __init__(self, ensemble: Ensemble, metres_per_pixel: float, min_score: float) -> None:
        self._ensemble, self._metres_per_pixel, self._min_score = ensemble, metres_per_pixel, min_score
        self._scales = StreamScales(ensemble)
        self._weather: Weather | None = None
        self._unsettled = 0

    def analyse(self, frame: Frame) -> Look:
        analysis = self._detect(frame)
        self._weather = analysis.weather
        sightings = self._sightings(
            frame, select(analysis.detections, analysis.detections.scores >= self._min_score)
        )
        size_px = frame.image.shape[1], frame.image.shape[0]
        motion = frame.motion.matrix if frame.motion else None
        return Look(
            frame.recording,
            frame.video_time_s,
            frame.whereabouts,
            size_px,
            analysis.weather,
            sightings,
            motion,
            frame.gap_s,
        )

    def _sightings(self, frame: Frame, found: Detections) -> list[Sighting]:
        boxes, view = found.boxes.astype(np.float64), frame.view
        fixes = view.locate((boxes[:, :2] + boxes[:, 2:]) / 2) if view and len(boxes) else [None] * len(boxes)
        sizes_m = np.full(len(boxes), np.nan)
        if view and view.errors.focal_share <= _KNOWN_FOCAL_SHARE and frame.whereabouts.settled:
            sizes_m = longer_sides(found.boxes) * np.array(
                [fix.metres_per_pixel if fix else np.nan for fix in fixes]
            )
        scores = rescore(found.boxes, found.scores, sizes_m).tolist()
        return [
            Sighting(tuple(box), round(score, 4), fix, crop_picture(frame.image, box))
            for box, score, fix in zip(boxes.tolist(), scores, fixes, strict=True)
            if score >= self._min_score
        ]

    def _detect(self, frame: Frame) -> Analysis:
        scale = scale_for(frame.view, self._metres_per_pixel)
        if scale is None:
            return self._scales.update(frame.image)
        analysis = analyse_at(self._ensemble, frame.image, scale, self._weather)
        self._unsettled = 0 if frame.whereabouts.settled else self._unsettled + 1
        closer = _within_limits(_CLOSER_LOOK * scale, frame.image.shape[1], frame.image.shape[0])
        is_due = frame.is_photo or self._unsettled % _CLOSER_LOOK_EVERY == 0
        if not (self._unsettled and is_due and closer > 1.2 * scale):
            return analysis
        # The ground may fall away unmeasured, with people too small for the usual scale.
        found = analyse_at(self._ensemble, frame.image, closer, self._weather).detections
        small = select(found, longer_sides(found.boxes) * scale < _TOO_SMALL_PX)
        return Analysis(analysis.weather, distinct(joined([analysis.detections, small])))
