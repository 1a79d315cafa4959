"""The base maps that the settings name."""

from skysweep.core.errors import InputError
from skysweep.core.files import find_files
from skysweep.core.settings.maps import MapSettings
from skysweep.server.maps.files import SUFFIXES, MapFile
from skysweep.server.maps.remote import RemoteMap
from skysweep.server.maps.source import TileSource


def open_map_files(settings: MapSettings) -> list[MapFile]:
    """Raises `InputError` for one that cannot be used."""

    def refuse(error: InputError) -> None:
        raise error

    return [MapFile(path) for path in find_files(settings.files, SUFFIXES, refuse)]


def open_maps(settings: MapSettings) -> list[TileSource]:
    """Lists the files first, since they need no internet."""
    online = [RemoteMap(settings.url.get_secret_value(), settings)] if settings.url else []
    return [*open_map_files(settings), *online]
