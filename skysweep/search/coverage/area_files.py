"""Reads search areas from GeoJSON, KML, KMZ and GPX."""

import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring
from shapely import MultiPolygon

from skysweep.core.errors import InputError
from skysweep.search.coverage.outlines import Drawing, Outliner, Ring, is_closed

MAX_FILE_BYTES = 4 * 2**20

_MAX_SHAPES = 3000
_TOO_MANY = f"there are over {_MAX_SHAPES:,} lines and rings in it: export only the areas"
_FORMATS = "expected GeoJSON, KML, KMZ or GPX"


class Imported(NamedTuple):
    areas: list[tuple[str, MultiPolygon]]
    """Each one's name, which may be empty, and its shape."""
    skipped: int
    """Lines and polygons that go round no ground."""


def read_areas(content: bytes) -> Imported:
    """Each polygon is an area, and so is a line that ends where it began. Markers are passed over."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the file is over {MAX_FILE_BYTES >> 20} MiB")
    if content.startswith(b"PK"):
        content = _unzip(content)
    if not (first := re.search(rb"[!-~]", content)):
        raise InputError(f"the file is empty: {_FORMATS}")
    outliner, areas, skipped = Outliner(), [], 0
    for drawing in _not_too_many(_from_xml(content) if first[0] == b"<" else _from_json(content)):
        if not (shape := outliner.outline(drawing)).is_empty:
            areas.append((drawing.name, shape))
        else:
            skipped += 1
    if not areas:
        raise InputError("there is no area in it: expected a polygon, or a line that goes round some ground")
    return Imported(areas, skipped)


def _not_too_many(drawings: list[Drawing]) -> list[Drawing]:
    drawings = [each for each in drawings if each.polygons or each.lines]
    count = sum(len(each.lines) + sum(len(rings) or 1 for rings in each.polygons) for each in drawings)
    if count > _MAX_SHAPES:
        raise InputError(_TOO_MANY)
    return drawings


def _unzip(content: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Google Earth reads only the first KML file in a KMZ.
            name = next((name for name in archive.namelist() if name.lower().endswith(".kml")), None)
            if name is None:
                raise InputError(f"the ZIP file holds no KML: {_FORMATS}")
            with archive.open(name) as file:
                content = file.read(MAX_FILE_BYTES + 1)
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        RuntimeError,
        EOFError,
        OSError,
        ValueError,
    ) as error:
        raise InputError("the KMZ file is damaged, or has a password") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the KML in the file is over {MAX_FILE_BYTES >> 20} MiB")
    return content


def _from_json(content: bytes) -> list[Drawing]:
    try:
        root = json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON ({error.msg}): {_FORMATS}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is not text in UTF-8 or UTF-16: {_FORMATS}") from error
    try:
        return list(map(_from_feature, root.get("features", [root])))
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError("this JSON is not a GeoJSON geometry, Feature or FeatureCollection") from error


def _from_feature(feature: Any) -> Drawing:
    properties = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
    name = properties.get("name") or properties.get("title") or ""  # CalTopo uses `title`.
    drawing = Drawing(str(name), [], [])
    waiting = [feature["geometry"] if feature["type"] == "Feature" else feature]
    while waiting:
        match geometry := waiting.pop():
            case {"type": "GeometryCollection"}:
                waiting += geometry["geometries"]
            case {"type": "Polygon"}:
                drawing.polygons.append(list(geometry["coordinates"]))
            case {"type": "MultiPolygon"}:
                drawing.polygons.extend(map(list, geometry["coordinates"]))
            case {"type": "LineString"}:
                drawing.lines.append(geometry["coordinates"])
            case {"type": "MultiLineString"}:
                drawing.lines.extend(geometry["coordinates"])
            case None | {"type": "Point" | "MultiPoint"}:
                pass
            case _:
                raise TypeError
    return drawing


def _from_xml(content: bytes) -> list[Drawing]:
    try:
        root = fromstring(content)
    except DefusedXmlException as error:
        raise InputError("the XML declares entities, which KML and GPX do not use") from error
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"not valid XML ({error}): {_FORMATS}") from error
    if root.tag.rpartition("}")[2] == "gpx":
        return _from_gpx(root)
    return list(map(_from_placemark, _find(root, "Placemark")))


def _find(parent: Element, tag: str) -> Iterator[Element]:
    """Find the outermost elements with this tag, in any namespace."""
    waiting = [parent]
    while waiting:
        if (element := waiting.pop()).tag.rpartition("}")[2] == tag:
            yield element
        else:
            waiting += reversed(element)


def _from_placemark(placemark: Element) -> Drawing:
    def rings(parent: Element, tag: str) -> list[Ring]:
        texts = (each.text or "" for holder in _find(parent, tag) for each in _find(holder, "coordinates"))
        # Google Earth allows spaces round the commas, so files have them.
        return [
            [point.split(",") for point in ",".join(map(str.strip, text.split(","))).split()]
            for text in texts
        ]

    polygons = [
        rings(each, "outerBoundaryIs") + rings(each, "innerBoundaryIs")
        for each in _find(placemark, "Polygon")
    ]
    lines = rings(placemark, "LineString") + ([] if polygons else rings(placemark, "LinearRing"))
    return Drawing(placemark.findtext("{*}name", ""), polygons, lines)


def _from_gpx(root: Element) -> list[Drawing]:
    """GPX has no polygons, so programs save an area as a track or a route."""
    drawings = []
    for path in filter(len, [*root.iterfind("{*}trk"), *root.iterfind("{*}rte")]):
        lines: list[Ring] = [
            [[point.get("lon"), point.get("lat")] for point in points]
            for points in [path.findall("{*}rtept"), *(each.findall("{*}trkpt") for each in path)]
            if points
        ]
        if not all(len(line) > 3 and line[0] == line[-1] for line in lines):
            lines = [[point for line in lines for point in line]]  # A receiver breaks a track at each pause.
        drawings.append(Drawing(path.findtext("{*}name", ""), [], lines))
        if len(drawings) > _MAX_SHAPES:
            raise InputError(_TOO_MANY)
    if any(is_closed(line) for drawing in _not_too_many(drawings) for line in drawing.lines):
        return drawings
    # Routes often list only the corners. Beside closed lines, though, an open one is a trail.
    return [Drawing(drawing.name, [[line] for line in drawing.lines], []) for drawing in drawings]
