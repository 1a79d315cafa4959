"""Whether the base maps and the terrain reach over a search area. Each check raises if they do not."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import shapely
from shapely import MultiPolygon

from skysweep.core.errors import InputError
from skysweep.geo.camera import Points
from skysweep.search.coverage.grid import WORLD_CELLS, degrees_to_cells
from skysweep.server.maps.files import MapFile

if TYPE_CHECKING:
    from skysweep.geo.terrain import Terrain

_GRID = 64
_EDGE_POINTS = 512
_USEFUL_ZOOM = {"raster": 13, "vector": 10}
"""Below these, a map shows nothing that a team could walk by."""
_CLOSE_ZOOM = 17
_NAMED_TILES = 8


def sample_area(shape: MultiPolygon) -> Points:
    """Rows of longitude and latitude: a grid over each part, and points round its edge."""
    samples = []
    for part in shape.geoms:
        share = part.area / shape.area
        west, south, east, north = part.bounds
        steps = max(round(_GRID * share**0.5), 2)
        x, y = np.meshgrid(np.linspace(west, east, steps), np.linspace(south, north, steps))
        samples.append(np.stack([x, y], -1)[shapely.contains_xy(part, x, y)])
        along = np.linspace(0, part.exterior.length, max(round(_EDGE_POINTS * share), 8))
        samples.append(shapely.get_coordinates(shapely.line_interpolate_point(part.exterior, along)))
    return np.vstack(samples)


def check_maps(maps: Sequence[MapFile], samples: Points) -> str:
    """Checks the tiles that the files really hold, since their stated bounds are only a box."""
    zooms = np.full(len(samples), -1)
    for each in maps:
        about = each.description
        if about.maxzoom < _USEFUL_ZOOM[about.type]:
            continue
        # The map asks a file for its closest zooms, and shows a hole where those are missing.
        zoom = max(min(about.maxzoom, _CLOSE_ZOOM), about.minzoom)
        places = (degrees_to_cells(samples) * 2**zoom / WORLD_CELLS).astype(int).clip(0, 2**zoom - 1)
        tiles, which = np.unique(places, axis=0, return_inverse=True)
        held = np.array([each.tile(zoom, x, y) is not None for x, y in tiles.tolist()])
        zooms = np.maximum(zooms, np.where(held[which], zoom, -1))
    if (zooms < 0).any():
        raise InputError(f"no map file has close-up tiles for {_where(samples, zooms < 0)}")
    return f"covered, to zoom {zooms.min()} at least"


def check_terrain(terrain: "Terrain", samples: Points) -> str:
    elevations_m, _ = terrain.elevations_m(samples[:, 1], samples[:, 0])
    if (missing := np.isnan(elevations_m)).any():
        corners = np.unique(np.floor(samples[missing]).astype(int), axis=0).tolist()
        names = dict.fromkeys(_srtm_name(*corner) for corner in corners[:_NAMED_TILES])
        raise InputError(f"no heights for {_where(samples, missing)}; SRTM has them in {', '.join(names)}")
    return f"covered, from {elevations_m.min():.0f} to {elevations_m.max():.0f} m"


def _srtm_name(longitude: int, latitude: int) -> str:
    longitude = (longitude + 180) % 360 - 180
    return f"{'NS'[latitude < 0]}{abs(latitude):02}{'EW'[longitude < 0]}{abs(longitude):03}.hgt"


def _where(samples: Points, missing: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> str:
    longitudes, latitudes = samples[missing].T
    longitudes = np.unwrap(longitudes, period=360)
    west, east = (np.array([longitudes.min(), longitudes.max()]) + 180) % 360 - 180
    share = "any" if missing.all() else f"about {max(missing.mean(), 0.01):.0%}"
    return (
        f"{share} of it (latitude {latitudes.min():.4f} to {latitudes.max():.4f}, "
        f"longitude {west:.4f} to {east:.4f})"
    )
