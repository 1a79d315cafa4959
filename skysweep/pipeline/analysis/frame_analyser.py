"""Detects the people in a frame, and locates them on the ground."""

from collections.abc import Mapping

import numpy as np

from skysweep.core.types import Image
from skysweep.pipeline.analysis.frames import Frame
from skysweep.pipeline.analysis.pace import Pace
from skysweep.pipeline.analysis.priors import rescore
from skysweep.pipeline.analysis.scaling import KNOWN_FOCAL_SHARE, Band, bands_for, scale_for, within_limits
from skysweep.pipeline.analysis.sweeper import Sweeper
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.search.media.crops import crop_picture
from skysweep.vision.boxes import distinct, joined, longer_sides, select
from skysweep.vision.scales import StreamScales, analyse_at, search_scales
from skysweep.vision.types import Analysis, Detections, Ensemble, Weather

# While the height is unsettled, every fourth frame is also searched at twice the scale.
_CLOSER_LOOK = 2.0
_CLOSER_LOOK_EVERY = 4
_TOO_SMALL_PX = 12
_BAND_MARGIN_PX = 40
"""Bands overlap by this much, so that someone on their border is whole in one of them."""
_WHOLE_SEARCH_EVERY = 8


class FrameAnalyser:
    """Analyses one recording's frames, in order."""

    def __init__(
        self,
        ensemble: Ensemble,
        metres_per_pixel: float,
        min_score: float,
        pace: Pace,
        learned: Mapping[str, float],
    ) -> None:
        self._ensemble, self._metres_per_pixel, self._min_score = ensemble, metres_per_pixel, min_score
        self._pace, self._scales, self._sweeper = pace, StreamScales(ensemble), Sweeper()
        has_weather = learned.keys() >= set(Weather._fields)
        self._weather = Weather(*(learned[name] for name in Weather._fields)) if has_weather else None
        self._unsettled_frames = self._oblique_frames = 0

    @property
    def learned(self) -> dict[str, float]:
        return dict(zip(Weather._fields, map(float, self._weather or ()), strict=False))

    def analyse(self, frame: Frame) -> Look:
        scale = scale_for(frame.view, self._metres_per_pixel)
        bands = bands_for(frame.view, self._metres_per_pixel) if scale is None and not frame.is_photo else []
        analysis = self._search(frame, bands) if scale is None else self._detect(frame, scale)
        self._weather = analysis.weather
        sightings = self._sightings(
            frame, select(analysis.detections, analysis.detections.scores >= self._min_score)
        )
        size_px = frame.image.shape[1], frame.image.shape[0]
        motion = frame.motion.matrix if frame.motion else None
        look = Look(
            frame.recording,
            frame.video_time_s,
            frame.location,
            size_px,
            analysis.weather,
            sightings,
            motion,
            frame.gap_s,
            sweep=self._sweeper.measure(frame, analysis.weather, scale, bands),
        )
        scaled = bands if scale is None else [Band(0, size_px[1], scale)]
        pixels = sum(size_px[0] * (band.bottom_px - band.top_px) * band.scale**2 for band in scaled)
        self._pace.follow(look, pixels or None)
        return look

    def _sightings(self, frame: Frame, found: Detections) -> list[Sighting]:
        boxes, view = found.boxes.astype(np.float64), frame.view
        if not len(boxes):
            return []
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        fixes = view.locate(centres) if view else [None] * len(boxes)
        sizes_m, off_nadir_deg = np.full((2, len(boxes)), np.nan)
        if view and view.errors.focal_share <= KNOWN_FOCAL_SHARE and frame.location.settled:
            sizes_m = longer_sides(found.boxes) * np.array(
                [fix.metres_per_pixel if fix else np.nan for fix in fixes]
            )
            off_nadir_deg = view.off_nadir_deg(centres)
        scores = rescore(found.boxes, found.scores, sizes_m, off_nadir_deg).tolist()
        return [
            Sighting(tuple(box), round(score, 4), fix, crop_picture(frame.image, box))
            for box, score, fix in zip(boxes.tolist(), scores, fixes, strict=True)
        ]

    def _search(self, frame: Frame, bands: list[Band]) -> Analysis:
        if not bands:
            return self._scales.update(frame.image)
        self._oblique_frames += 1
        if (
            self._oblique_frames % _WHOLE_SEARCH_EVERY == 0
        ):  # What telemetry takes for sky may be a mountainside.
            return search_scales(self._ensemble, frame.image)
        parts = [self._detect_in(frame.image, band) for band in bands]
        return Analysis(parts[0].weather, distinct(joined([part.detections for part in parts])))

    def _detect_in(self, image: Image, band: Band) -> Analysis:
        margin_px = round(_BAND_MARGIN_PX / band.scale)
        top_px = max(band.top_px - margin_px, 0)
        analysis = analyse_at(
            self._ensemble, image[top_px : band.bottom_px + margin_px], band.scale, self._weather
        )
        found = analysis.detections
        found.boxes[:, 1::2] += top_px
        outside_px = (
            abs(found.boxes[:, 1::2].mean(1) - (band.top_px + band.bottom_px) / 2)
            - (band.bottom_px - band.top_px) / 2
        )
        return Analysis(analysis.weather, select(found, outside_px <= margin_px / 8))

    def _detect(self, frame: Frame, scale: float) -> Analysis:
        analysis = analyse_at(self._ensemble, frame.image, scale, self._weather)
        self._unsettled_frames = 0 if frame.location.settled else self._unsettled_frames + 1
        closer = within_limits(_CLOSER_LOOK * scale, frame.image.shape[1], frame.image.shape[0])
        is_due = frame.is_photo or self._unsettled_frames % _CLOSER_LOOK_EVERY == 0
        if not (self._unsettled_frames and is_due and closer > 1.2 * scale):
            return analysis
        # The ground may fall away unmeasured, with people too small for the usual scale.
        found = analyse_at(self._ensemble, frame.image, closer, self._weather).detections
        small = select(found, longer_sides(found.boxes) * scale < _TOO_SMALL_PX)
        return Analysis(analysis.weather, distinct(joined([analysis.detections, small])))
