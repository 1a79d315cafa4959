"""Every incident, as the API gives it."""

import msgspec

from skysweep.search.exports.entries import Snapshot
from skysweep.search.exports.formats import Export
from skysweep.search.incidents.feature import feature_collection
from skysweep.search.incidents.records import encode

FORMAT_VERSION = 1


def write(snapshot: Snapshot) -> bytes:
    collection = feature_collection(snapshot.incidents, snapshot.picture_link)
    return msgspec.json.format(encode({**collection, "format_version": FORMAT_VERSION}), indent=1) + b"\n"


EXPORT = Export("incidents.geojson", "application/geo+json", "GeoJSON, for CalTopo and GIS", write, 40)
