"""What `doctor` looks at for the ground to be searched: the base maps and the terrain."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from shapely import MultiPolygon

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.files import printable, require_content
from skysweep.core.running import find_files_in_use
from skysweep.core.settings import Settings
from skysweep.lab.doctor.checks import Check, attempt
from skysweep.pipeline.analysis.models import open_terrain
from skysweep.search.coverage.area_files import MAX_FILE_BYTES, read_areas
from skysweep.search.coverage.areas import outline_to_shape
from skysweep.server.client import call_api
from skysweep.server.maps.files import open_map_files
from skysweep.server.maps.survey import check_maps, check_terrain, sample_area

Named = tuple[str, MultiPolygon]


def areas_in_files(paths: Sequence[Path]) -> list[Named]:
    areas = []
    for path in paths:
        require_content(path)
        try:
            with path.open("rb") as file:
                found = read_areas(file.read(MAX_FILE_BYTES + 1)).areas
        except (InputError, OSError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
        areas += [(name.strip() or path.name, shape) for name, shape in found]
    return areas


def running_search(settings: Settings) -> tuple[dict[str, list[str]], list[Named]]:
    """The map and terrain files, and the areas, of the `up` that runs in the data folder, if one does."""
    try:
        features, files = call_api(settings, "GET", "areas")["features"], find_files_in_use(settings)
    except ServiceError:
        return {}, []
    return files, [(each["properties"]["name"], outline_to_shape(each["geometry"])) for each in features]


def check_areas(settings: Settings, areas: Sequence[Named]) -> Iterator[Check]:
    """Check that the map and terrain files open, and that they cover each area."""
    samples = [(printable(name)[:60], sample_area(shape)) for name, shape in areas]
    unchecked = "readable; give --area FILE to check that the search area is covered"
    try:
        if maps := open_map_files(settings.maps):
            yield from (attempt(f"Map of {name}", partial(check_maps, maps, at)) for name, at in samples)
            yield from [] if areas else [Check("Base map", True, unchecked)]
        elif settings.maps.url:
            detail = "only maps.url, which needs internet: give --map FILE"
            yield Check("Base map", False, detail, optional=True)
        else:
            detail = "none, so there is only a grid: give --map FILE"
            yield Check("Base map", False, detail, optional=not areas)
    except InputError as error:
        yield Check("Base map", False, str(error))
    try:
        if terrain := open_terrain(settings):
            for name, at in samples:
                yield attempt(f"Terrain of {name}", partial(check_terrain, terrain, at))
            yield from [] if areas else [Check("Terrain", True, unchecked)]
        else:
            detail = "none, so the ground is taken to be level: give --terrain FILE"
            yield Check("Terrain", False, detail, optional=not areas)
    except InputError as error:
        yield Check("Terrain", False, str(error))
