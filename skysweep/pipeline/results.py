"""What `scan` leaves behind."""

import hashlib
import json
from pathlib import Path

from skysweep.incidents.incident import Incident, feature_collection
from skysweep.incidents.store import Store

FORMAT_VERSION = 1


def write_results(store: Store, path: Path) -> list[Incident]:
    """Write the incidents as GeoJSON, whole or not at all, and their pictures beside it."""
    incidents = store.incidents()
    (path.parent / "pictures").mkdir(exist_ok=True)
    links = {}
    for incident in incidents:
        jpeg = store.picture(incident.id) or b""
        # Named by content, so that a later scan into the same folder cannot change an earlier one's picture.
        links[incident.id] = f"pictures/{incident.id}-{hashlib.sha256(jpeg).hexdigest()[:8]}.jpg"
        (path.parent / links[incident.id]).write_bytes(jpeg)
    collection = feature_collection(incidents, links.__getitem__)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps({**collection, "format_version": FORMAT_VERSION}, indent=1) + "\n")
    partial.replace(path)
    return incidents
