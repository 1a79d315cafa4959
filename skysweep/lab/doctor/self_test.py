"""Sends a short drawn clip down the path that a drone's video takes, and expects the person in it."""

import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NoReturn

from skysweep.core.errors import ServiceError
from skysweep.core.settings import Settings
from skysweep.footage.transport.chunking import read_file
from skysweep.geo.earth import distance_m
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import DrawnPerson, draw_scene
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.analysis.recording import RecordingAnalyser
from skysweep.search.incidents.looks import Sighting

# They stand off the picture's middle, so that a mirrored or turned position would be far from them.
_PERSON = DrawnPerson(3, 4, "waving", jacket=(40, 40, 205))
_FLIGHT = Flight(duration_s=1.2, size_px=(640, 360), height_m=15)
# The clip's telemetry is exact, so the only error is that a box's middle is above the person's feet.
_WITHIN_M = 2.0
# The person scores above 0.9. A weak box could lie near them by chance.
_LEAST_SCORE = 0.5


def find_drawn_person(settings: Settings) -> str:
    """Says how near the person was placed. Raises `ServiceError` if they were missed or misplaced."""
    scene = draw_scene([_PERSON], size_m=(24, 24), seed=1)
    with tempfile.TemporaryDirectory(prefix="skysweep-") as folder:
        video = write_flight(scene, _FLIGHT, Path(folder, "test.mp4"))
        sightings = [each for each in _sightings(video, _for_clip(settings)) if each.score >= _LEAST_SCORE]
    if not sightings:
        raise ServiceError("nobody was found in a clip that shows one person")
    errors_m = [distance_m(each.fix.position, scene.positions[0]) for each in sightings if each.fix]
    if not errors_m:
        raise ServiceError("the person was given no position, though the clip has telemetry")
    if (error_m := min(errors_m)) > _WITHIN_M:
        raise ServiceError(f"the nearest sighting is {error_m:.0f} m from where the person stands")
    models = "the shipped models find" if settings.models.folder else "it finds"
    return f"{models} the drawn person, {error_m:.1f} m from where they stand"


def _for_clip(settings: Settings) -> Settings:
    """The user's terrain is of another place, and their own models may be for another kind of camera."""
    terrain = settings.terrain.model_copy(update={"files": []})
    models = settings.models.model_copy(update={"backend": "local", "folder": None})
    return settings.model_copy(update={"terrain": terrain, "models": models})


def _sightings(video: Path, settings: Settings) -> Iterator[Sighting]:
    chunks = list(read_file(video, "test", _fail, simulated=True))
    analyser = RecordingAnalyser(Models(settings, threads=1), chunks[0], _fail)
    for look in chain(chain.from_iterable(map(analyser.feed, chunks)), analyser.finish()):
        yield from look.sightings


def _fail(problem: object) -> NoReturn:
    """A real flight would go on past this problem, but the drawn one must have none."""
    raise ServiceError(str(problem))
