"""From a frame to its sightings."""

import math

import numpy as np

from skysweep.geo.camera import Camera
from skysweep.geo.locate import locate
from skysweep.incidents.looks import Look, Sighting
from skysweep.pipeline.crops import crop_picture
from skysweep.pipeline.picker import Frame
from skysweep.settings import SearchSettings
from skysweep.video.motion import MotionEstimator
from skysweep.vision.scales import StreamScales, analyse_at
from skysweep.vision.types import Ensemble, Weather

_MAX_DEPTH_RATIO = 3.5
"""Beyond this ratio of far to near ground, no one scale suits the whole frame."""

_MIN_SIDE_PX = 320
_MAX_PIXELS = 3840 * 2160
_MAX_ENLARGEMENT = 2.0


def scale_for(camera: Camera | None, metres_per_pixel: float) -> float | None:
    """The resizing that brings the ground to the detector's resolution, where telemetry can say."""
    if camera is None:
        return None
    sizes_m = camera.metres_per_pixel(camera.corners)
    if not sizes_m.max() / sizes_m.min() <= _MAX_DEPTH_RATIO:  # NaN where there is sky.
        return None
    scale = float(np.sqrt(sizes_m.max() * sizes_m.min())) / metres_per_pixel
    largest = min(_MAX_ENLARGEMENT, math.sqrt(_MAX_PIXELS / (camera.width_px * camera.height_px)))
    return min(max(scale, _MIN_SIDE_PX / max(camera.width_px, camera.height_px)), largest)


class FrameAnalyser:
    """Analyses one recording's frames, in order."""

    def __init__(self, ensemble: Ensemble, metres_per_pixel: float, settings: SearchSettings) -> None:
        self._ensemble, self._metres_per_pixel, self._settings = ensemble, metres_per_pixel, settings
        self._scales = StreamScales(ensemble)
        self._motion = MotionEstimator()
        self._weather: Weather | None = None

    def analyse(self, frame: Frame) -> Look:
        scale = scale_for(frame.camera, self._metres_per_pixel)
        if scale is None:
            analysis = self._scales.update(frame.image)
        else:
            analysis = analyse_at(self._ensemble, frame.image, scale, self._weather)
        self._weather = analysis.weather
        murky = bool({"fog", "dark"} & set(analysis.weather.conditions))
        found = zip(analysis.detections.boxes.tolist(), analysis.detections.scores.tolist(), strict=True)
        sightings = [self._sighting(frame, box, score, murky) for box, score in found]
        motion = None
        if scale is None or any(sighting.fix is None for sighting in sightings):
            motion = self._motion.update(frame.image)
        else:
            self._motion.reset()
        size_px = frame.image.shape[1], frame.image.shape[0]
        return Look(
            frame.recording,
            frame.video_time_s,
            size_px,
            frame.pose,
            frame.camera,
            analysis.weather,
            sightings,
            motion,
        )

    def _sighting(self, frame: Frame, box: list[float], score: float, murky: bool) -> Sighting:
        x0, y0, x1, y1 = box
        errors = self._settings.gps_error_m, self._settings.compass_error_deg
        fix = frame.camera and locate(frame.camera, (x0 + x1) / 2, (y0 + y1) / 2, *errors)
        return Sighting((x0, y0, x1, y1), round(score, 4), fix, crop_picture(frame.image, box, murky))
