"""Works out the coverage that each frame of one recording earned."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from skysweep.geo.camera import Camera
from skysweep.geo.earth import distance_m
from skysweep.pipeline.analysis.scaling import Band
from skysweep.search.coverage import clarity, estimate
from skysweep.search.coverage.sight import cells_in_view
from skysweep.search.coverage.sweep import Sweep
from skysweep.vision.types import Floats, Weather

if TYPE_CHECKING:
    from skysweep.pipeline.analysis.frames import Frame

_SEARCHED_SIDE_PX = 1200
"""About the largest size at which a search over scales sees every frame of a video."""

_HOVER_M = 1.5
_HOVER_TURN = 0.03


class Sweeper:
    """Give it each frame in order, since a frozen picture shows only beside the one before."""

    def __init__(self) -> None:
        self._last_change: tuple[Floats, Camera] | None = None

    def measure(
        self, frame: "Frame", weather: Weather, scale: float | None, bands: Sequence[Band] = ()
    ) -> Sweep | None:
        """`scale` is the detector's pixels to one of the camera's.

        It is None for a frame that was searched in `bands`, nearest first, or else over scales.
        """
        if frame.view is None:
            return None
        camera, image = frame.view.camera, frame.image
        if scale is None and not frame.is_photo:
            scale = min(_SEARCHED_SIDE_PX / max(camera.width_px, camera.height_px), 1.0)
        bands = bands or [Band(0, camera.height_px, scale or 1.0)]
        patches = clarity.sample_patches(image, round(image.shape[1] / camera.width_px / bands[0].scale))
        if self._is_frozen(patches, camera):
            return None
        light, sharpness = clarity.judge(patches)
        if not (kept := estimate.kept_by(weather, sharpness, bands[0].scale)):
            return None
        sight = cells_in_view(frame.view, estimate.PERSON_M * bands[-1].scale / estimate.LEAST_PX)
        scales = np.zeros(len(sight.cells))
        for band in bands:
            scales[(band.top_px <= sight.pixels[:, 1]) & (sight.pixels[:, 1] < band.bottom_px)] = band.scale
        parts = sight.pixels * (clarity.COLUMNS / camera.width_px, clarity.ROWS / camera.height_px)
        lights = light.take(parts.astype(np.intp) @ (1, clarity.COLUMNS), mode="clip")
        chances = estimate.recall_at(sight.metres_per_pixel, scales)
        qualities = np.zeros(sight.shape, np.uint8)
        qualities.flat[sight.cells] = chances * sight.inside * lights * (255 * kept)
        qualities[qualities < 255 * estimate.LEVELS["glimpsed"]] = 0
        rows, columns = qualities.nonzero()
        if not len(rows):
            return None
        top, left = int(rows[0]), int(columns.min())
        return Sweep(
            sight.column + left, sight.row + top, qualities[top : rows[-1] + 1, left : columns.max() + 1]
        )

    def _is_frozen(self, patches: Floats, camera: Camera) -> bool:
        if self._last_change is None or not clarity.is_same(patches, self._last_change[0]):
            self._last_change = patches, camera
            return False
        before, then = self._last_change
        moved = distance_m(then.position, camera.position) > _HOVER_M
        return moved or np.abs(camera.axes - then.axes).max() > _HOVER_TURN or np.array_equal(patches, before)
