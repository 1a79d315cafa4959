"""The report for the next shift: one HTML file that needs nothing else, and prints."""

import base64
from functools import cache, partial
from importlib.resources import files

import jinja2
import shapely
from shapely.geometry import shape

from skysweep.core.errors import MissingError
from skysweep.search.coverage_map.areas import read_stored_areas
from skysweep.search.coverage_map.picture import coverage_picture
from skysweep.search.coverage_map.summary import summarise
from skysweep.search.exports.chart import Chart
from skysweep.search.exports.entries import COLOURS_RGB, TITLES, Entry, Group, Snapshot, clock, local_time
from skysweep.search.exports.formats import Export
from skysweep.search.geoxml import legible
from skysweep.search.media.views import View, run_view

# How many of each group get a picture, and how many are listed. Confirmed people and notes are never cut.
LIMITS: dict[Group, tuple[int, int | None]] = {
    "confirmed": (100, None),
    "assigned": (100, None),
    "alert": (60, 500),
    "rescued": (0, None),
    "weak": (0, 30),
    "dismissed": (0, 100),
}
_PICTURE_SIDE_PX = 160


def write(snapshot: Snapshot) -> bytes:
    store = snapshot.store
    coverage, areas = coverage_picture(store), [area.model_dump() for area in read_stored_areas(store)]
    points = [entry.incident.position.to_coordinates() for entry in snapshot.open if entry.incident.position]
    points += [point for area in areas for point in shapely.get_coordinates(shape(area["geometry"])).tolist()]
    west, south, east, north = coverage[1] if coverage else (0, 0, 0, 0)
    corners = [[west, north], [east, south]] if coverage else []
    page = _template().render(
        snapshot=snapshot,
        groups=snapshot.groups,
        titles=TITLES,
        colours=COLOURS_RGB,
        limits=LIMITS,
        now=local_time(snapshot.taken_at, snapshot.zone),
        clock=partial(clock, zone=snapshot.zone),
        picture=partial(_picture, snapshot),
        chart=Chart(points + corners) if points + corners else None,
        history=store.reviews.history,
        corners=corners,
        coverage=_data_url("png", coverage[0]) if coverage else None,
        summary=summarise(store),
        areas=areas,
        not_analysed=store.editions.not_analysed(),
        drones=[drone.to_json() for drone in store.drones()],
    )
    return legible(page).encode()


def _is_annotated(entry: Entry) -> bool:
    """Whether a coordinator gave it a note or a position, which the next shift must get whatever its rank."""
    return bool(entry.incident.review.notes or entry.incident.review.pin)


def _picture(snapshot: Snapshot, entry: Entry, view: View) -> str | None:
    if (run := entry.incident.best_run) is None:
        return None
    try:
        return _data_url("jpeg", run_view(snapshot.store, run, view, _PICTURE_SIDE_PX))
    except MissingError:
        return None


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests["annotated"] = _is_annotated
    return environment.from_string((files(__package__) / "report.html").read_text("utf-8"))


EXPORT = Export("report.html", "text/html", "Report for the next shift", write, 10)
