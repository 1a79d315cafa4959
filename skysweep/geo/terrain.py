"""Ground elevations from GeoTIFF and SRTM files, in any projection."""

import threading
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window
from scipy.ndimage import map_coordinates

from skysweep.core.errors import InputError, raise_error
from skysweep.core.files import find_files, require_content
from skysweep.geo.camera import Points
from skysweep.geo.earth import FOOT_M

_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".hgt": "SRTMHGT"}
_LOWEST_M, _HIGHEST_M = -500, 9000
_WINDOW_SAMPLES = 1024
_WINDOW_MARGIN = 64


class Terrain:
    """Any number of threads may share one. Files are read a window at a time, so they may be large."""

    def __init__(self, paths: Sequence[Path]) -> None:
        rasters = [_Raster(path) for path in find_files(paths, _DRIVERS, raise_error)]
        self._rasters = sorted(rasters, key=lambda raster: raster.spacing_m)
        self._lock = threading.Lock()

    def elevations_m(self, latitudes: Points, longitudes: Points) -> tuple[Points, Points]:
        """Each place's elevation and its standard deviation; NaN where no file has one."""
        elevations_m, errors_m = np.full(latitudes.shape, np.nan), np.full(latitudes.shape, np.nan)
        with self._lock:
            for raster in self._rasters:
                if (wanted := np.isnan(elevations_m)).any():
                    elevations_m[wanted] = raster.sample(latitudes[wanted], longitudes[wanted])
                    # This gives about 4 m for SRTM's 30 m grid, and 1 m for a lidar survey.
                    errors_m[wanted] = 1 + 0.1 * raster.spacing_m
        return elevations_m, errors_m


class _Raster:
    def __init__(self, path: Path) -> None:
        require_content(path)
        self._path = path
        try:
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                # Naming the driver keeps GDAL from following a file's links to other files or servers.
                self._file = rasterio.open(path.absolute(), driver=_DRIVERS.get(path.suffix.lower(), "GTiff"))
        except RasterioError as error:
            raise InputError(
                f"{path}: not a GeoTIFF, or an SRTM tile with a name like N43E016.hgt"
            ) from error
        file = self._file
        if file.crs is None or file.transform.is_identity:
            raise InputError(f"{path}: the file does not say where on Earth it lies")
        if file.count > 2 or file.dtypes[0] == "uint8":
            raise InputError(f"{path}: this is a picture of the ground, not a grid of elevations")
        crs = pyproj.CRS(file.crs)
        try:
            self._project = pyproj.Transformer.from_crs("EPSG:4326", crs.to_2d(), always_xy=True).transform
        except pyproj.exceptions.ProjError as error:
            raise InputError(
                f"{path}: its coordinates cannot be related to latitude and longitude"
            ) from error
        self._geographic = crs.is_geographic
        cell_unit_m = 111_320 if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
        self.spacing_m = float(file.res[1] * cell_unit_m)
        self._unit_m = 1.0
        if len(crs.axis_info) == 3:
            self._unit_m = crs.axis_info[2].unit_conversion_factor
        elif any(word in (file.units[0] or "").lower() for word in ("ft", "foot", "feet")):
            self._unit_m = FOOT_M
        self._window: tuple[Points, Points, Points] | None = None

    def sample(self, latitudes: Points, longitudes: Points) -> Points:
        x, y = map(np.asarray, self._project(longitudes.tolist(), latitudes.tolist()))
        if self._geographic:  # A grid may run past 180°.
            x = self._file.bounds.left + (x - self._file.bounds.left) % 360
        with np.errstate(invalid="ignore"):
            to_cells = np.reshape(~self._file.transform, (3, 3))[:2]
            places = np.column_stack([x, y, np.ones_like(x)]) @ to_cells.T
        size = np.array([self._file.width, self._file.height])
        inside = ((places >= 0) & (places <= size)).all(1)
        elevations_m = np.full(len(places), np.nan)
        if inside.any():
            start, end, grid = self._read(places[inside], size)
            cells = (places[inside] - start) / (end - start) * grid.shape[::-1] - 0.5
            elevations_m[inside] = map_coordinates(grid, cells.T[::-1], order=1, mode="nearest")
        return elevations_m

    def _read(self, places: Points, size: Points) -> tuple[Points, Points, Points]:
        """A window round the places: its corners in cells, and its elevations."""
        low, high = np.maximum(places.min(0) - 1, 0), np.minimum(places.max(0) + 1, size)
        if self._window and (low >= self._window[0]).all() and (high <= self._window[1]).all():
            thinned = (self._window[1] - self._window[0]).max() > _WINDOW_SAMPLES
            if not thinned or (high - low).max() > (self._window[1] - self._window[0]).max() / 8:
                return self._window
        margin = np.maximum((high - low) / 2, _WINDOW_MARGIN)
        start, end = np.maximum(np.floor(low - margin), 0), np.minimum(np.ceil(high + margin), size)
        shape = np.minimum(end - start, _WINDOW_SAMPLES).astype(int)[::-1]
        try:
            stored = self._file.read(
                1, window=Window(*start, *(end - start)), out_shape=tuple(shape), masked=True
            )
        except RasterioError as error:
            raise InputError(f"{self._path}: the file is damaged") from error
        grid = stored.astype(float).filled(np.nan) * self._file.scales[0] + self._file.offsets[0]
        grid *= self._unit_m
        # Voids are often left as −9999 or −32768 with nothing to declare them.
        self._window = start, end, np.where((grid > _LOWEST_M) & (grid < _HIGHEST_M), grid, np.nan)
        return self._window
