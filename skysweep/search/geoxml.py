"""Writes points and polygons as GPX 1.1 and KML 2.2."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

GPX_TYPE = "application/gpx+xml"
KML_TYPE = "application/vnd.google-earth.kml+xml"

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

Ring = Sequence[Sequence[float]]


class Mark(NamedTuple):
    """One named thing on a map."""

    name: str
    geometries: Sequence[Mapping[str, Any]]
    """GeoJSON Points, Polygons and MultiPolygons. In GPX, a mark that has a point is only that point."""
    description: str = ""
    colour_rgb: str = "d55e00"
    folder: str = ""
    """A KML folder, and the GPX `type`."""
    symbol: str = ""
    """The waypoint's symbol in GPX, by Garmin's name for it."""
    time: str = ""


def legible(text: str) -> str:
    """`text` with U+FFFD for the characters that XML, or a terminal, cannot take."""
    return _NOT_XML.sub("\ufffd", text)


def child(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    """Add an element whose text and attributes may come from anyone."""
    element = SubElement(parent, tag, {name: legible(value) for name, value in attributes.items()})
    element.text = legible(text)
    return element


def gpx(title: str, marks: Iterable[Mark], description: str = "") -> bytes:
    """Points as waypoints, and polygons as tracks with a segment for each ring."""
    root = Element("gpx", xmlns="http://www.topografix.com/GPX/1/1", version="1.1", creator="Skysweep")
    _fill(child(root, "metadata"), name=title, desc=description)
    outlines = []
    for mark in marks:
        if points := _points(mark):
            waypoint = child(root, "wpt", **_gpx_position(points[0]))
            text = mark.description
            _fill(waypoint, time=mark.time, name=mark.name, desc=text, sym=mark.symbol, type=mark.folder)
        elif mark.geometries:
            outlines.append(mark)
    for mark in outlines:  # The schema wants every waypoint first.
        track = child(root, "trk")
        _fill(track, name=mark.name, desc=mark.description, type=mark.folder)
        for ring in (ring for polygon in _polygons(mark) for ring in polygon):
            segment = child(track, "trkseg")
            for point in ring:
                child(segment, "trkpt", **_gpx_position(point))
    return _serialise(root)


def kml(title: str, marks: Iterable[Mark], description: str = "") -> bytes:
    """A placemark for each mark, in folders. It links to nothing, so it opens offline."""
    root, marks = Element("kml", xmlns="http://www.opengis.net/kml/2.2"), list(marks)
    document = child(root, "Document")
    _fill(document, name=title, description=_balloon(description))
    for rgb in dict.fromkeys(mark.colour_rgb for mark in marks):
        style, bgr = child(document, "Style", id=f"c{rgb}"), rgb[4:] + rgb[2:4] + rgb[:2]
        _fill(child(style, "IconStyle"), color=f"ff{bgr}")
        _fill(child(style, "LineStyle"), color=f"ff{bgr}", width="2")
        _fill(child(style, "PolyStyle"), color=f"40{bgr}")
    folders = {"": document}
    for mark in marks:
        if mark.folder not in folders:
            folders[mark.folder] = child(document, "Folder")
            _fill(folders[mark.folder], name=mark.folder)
        placemark = child(folders[mark.folder], "Placemark")
        text, style_url = _balloon(mark.description), f"#c{mark.colour_rgb}"
        _fill(placemark, name=mark.name, description=text, styleUrl=style_url)
        _add_kml_shapes(placemark, _points(mark), _polygons(mark))
    return _serialise(root)


def _add_kml_shapes(placemark: Element, points: Ring, polygons: Sequence[Sequence[Ring]]) -> None:
    shapes = child(placemark, "MultiGeometry") if len(points) + len(polygons) > 1 else placemark
    for point in points:
        child(child(shapes, "Point"), "coordinates", _kml_positions([point]))
    for rings in polygons:
        polygon = child(shapes, "Polygon")
        for index, ring in enumerate(rings):
            boundary = child(polygon, "innerBoundaryIs" if index else "outerBoundaryIs")
            child(child(boundary, "LinearRing"), "coordinates", _kml_positions(ring))


def _points(mark: Mark) -> Ring:
    return [each["coordinates"] for each in mark.geometries if each["type"] == "Point"]


def _polygons(mark: Mark) -> list[Sequence[Ring]]:
    polygons: list[Sequence[Ring]] = []
    for each in mark.geometries:
        if each["type"] != "Point":
            polygons += each["coordinates"] if each["type"] == "MultiPolygon" else [each["coordinates"]]
    return [rings for rings in polygons if rings]


def _gpx_position(point: Sequence[float]) -> dict[str, str]:
    # GPX has no longitude of +180.
    return {"lat": f"{point[1]:.7f}", "lon": f"{(round(point[0], 7) + 180) % 360 - 180:.7f}"}


def _kml_positions(points: Ring) -> str:
    return " ".join(f"{point[0]:.7f},{point[1]:.7f}" for point in points)


def _balloon(text: str) -> str:
    """Google Earth shows a description as HTML, so it is escaped once more than XML needs."""
    return html.escape(text, quote=False).replace("\n", "<br>")


def _fill(parent: Element, /, **texts: str) -> None:
    """Add a child for each text that is not empty, in the order given, which the schemas fix."""
    for tag, text in texts.items():
        if text:
            child(parent, tag, text)


def _serialise(root: Element) -> bytes:
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document
