"""The figures for actions in docs/reference/models.md: `python -m benchmarks.actions --help`."""

import cmath
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import click
import numpy as np

from benchmarks.flights import scan
from skysweep.core.types import Image
from skysweep.footage.video.files import read_picture
from skysweep.geo.earth import distance_m, offset_to_position
from skysweep.lab.loadtest.scoring import alerts_in, position_of
from skysweep.lab.simulate.figures import Sun
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.ground import draw_ground
from skysweep.lab.simulate.scene import DrawnPerson, draw_scene, scatter_people
from skysweep.lab.training.labels import read_coco
from skysweep.lab.training.posed import draw_posture, posture_of
from skysweep.search.incidents.activity import SURE
from skysweep.search.tracking.matching import assign
from skysweep.vision.postures import PostureClassifier, posture_crop
from skysweep.vision.runtime import Processor
from skysweep.vision.types import POSTURES, Floats

_REAL = POSTURES[:3]
_START = datetime(2026, 6, 1, 12, tzinfo=UTC)
_PASS = Flight(height_m=30, size_px=(1920, 1080), speed_m_s=4, duration_s=14, start_time=_START)
_FLIGHTS = (
    replace(_PASS, pitch_deg=-90),
    replace(_PASS, pitch_deg=-60, heading_deg=270),
    replace(_PASS, pitch_deg=-70, condition="fog", strength=0.5),
    replace(_PASS, pitch_deg=-55, speed_m_s=0.01, duration_s=8),
)
_SPEEDS_M_S = {"walking": (0.8, 1.7), "running": (2.7, 4.5)}
_CAST = ("standing", "sitting", "lying", "waving", "posing", *["walking", "running"] * 2)
"""Someone posing holds an arm up without moving it."""

model_option = click.option("--model", type=click.Path(exists=True, path_type=Path))


@click.group()
def main() -> None:
    pass


def _table(pairs: Counter[tuple[str, str]], columns: Sequence[str]) -> None:
    click.echo(f"| truth | {' | '.join(columns)} |")
    for truth in dict.fromkeys(truth for truth, _ in pairs):
        click.echo(f"| {truth} | {' | '.join(str(pairs[truth, each]) for each in columns)} |")


def _confusion(truths: Sequence[int], chances: Floats, names: Sequence[str]) -> None:
    truth, answer = np.array(truths), chances.argmax(1)
    order = np.argsort(truth, kind="stable")
    _table(Counter((names[truth[at]], names[answer[at]]) for at in order), names)
    for title, counted in ("every crop", truth >= 0), ("where it is sure", chances.max(1) >= SURE):
        balanced = np.mean([(answer == kind)[counted & (truth == kind)].mean() for kind in set(truths)])
        click.echo(f"balanced accuracy, {title} ({counted.mean():.0%}): {balanced:.1%}")


@main.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--labels", default="configs/training/labels/postures_test.json", type=click.Path(path_type=Path)
)
@model_option
def postures(data: Path, labels: Path, model: Path | None) -> None:
    """Real crops of scenes that were not trained on, then rendered figures on drawn ground."""
    classifier = PostureClassifier(model, Processor(1))

    def classify(crops: list[Image]) -> Floats:
        return np.array([classifier([each]).mean(0) for each in crops])

    crops: list[Image] = []
    truths: list[int] = []
    for picture in read_coco(labels, data):
        image = read_picture(picture.path)
        crops += [posture_crop(image, box) for box in picture.boxes]
        truths += map(posture_of, picture.names)
    chances = classify(crops)
    chances[:, 0] += chances[:, len(_REAL) :].sum(1)  # Whoever waves or shakes hands is upright.
    _confusion(truths, chances[:, : len(_REAL)], _REAL)
    rng, crops, truths = np.random.default_rng(1), [], list(range(len(POSTURES))) * 100
    for kind in truths:
        sun = Sun.random(rng)
        image = draw_ground(160, 160, 0.04, rng, sun)
        box = draw_posture(image, POSTURES[kind], rng.uniform(24, 64), sun, rng).tolist()
        crops.append(posture_crop(image, box))
    _confusion(truths, classify(crops), POSTURES)


def _cast(flight: Flight, seed: int) -> list[DrawnPerson]:
    """People in each role, who reach their spots halfway through the flight."""
    rng, people = np.random.default_rng(seed), []
    for role, spot in zip(rng.permutation(_CAST).tolist(), scatter_people(9, (30, 24), seed), strict=True):
        velocity = cmath.rect(rng.uniform(*_SPEEDS_M_S.get(role, (0, 0))), rng.uniform(0, math.tau))
        start = complex(*spot[:2]) - velocity * flight.duration_s / 2
        action, swings_hz = ("waving", 0.0) if role == "posing" else (role, rng.uniform(0.7, 1.6))
        velocity_m_s = velocity.real, velocity.imag
        people.append(DrawnPerson(start.real, start.imag, action, None, velocity_m_s, swings_hz))
    return people


@main.command()
@click.option("--out", required=True, type=click.Path(path_type=Path), help="Keeps the flights and results.")
@click.option("--seeds", type=(int, int), default=(100, 112), help="The first, and the one after the last.")
def flights(out: Path, seeds: tuple[int, int]) -> None:
    """Fly over people who keep still, walk and run, and compare each one's strongest alert with the truth."""
    pairs: Counter[tuple[str, str]] = Counter()
    surplus = 0
    for seed in range(*seeds):
        flight = replace(_FLIGHTS[seed % len(_FLIGHTS)], seed=seed)
        people, video = _cast(flight, seed), out / f"{seed}.mp4"
        scene = draw_scene(people, (90, 60), seed=seed)
        if not video.exists():
            write_flight(scene, flight, video)
        incidents = scan([video], out / str(seed), SKYSWEEP_MODELS__SECOND_OPINION="off")
        alerts = [each for each in alerts_in(incidents) if each["geometry"]]
        gains = np.zeros((len(people), len(alerts)))
        for column, alert in enumerate(alerts):
            shown = alert["properties"]
            last_at, best_at = map(datetime.fromisoformat, (shown["last_seen"], shown["best"]["time"]))
            last_s = shown["best"]["video_time_s"] + (last_at - best_at).total_seconds()
            for row, person in enumerate(people):
                truth = offset_to_position(scene.centre, *person.place_m(last_s))
                gap_m = distance_m(position_of(alert), truth)
                gains[row, column] = (gap_m < 1.5) * (100 + shown["sightings"] - gap_m)
        found = assign(gains)
        surplus += int((gains > 0).any(0).sum()) - len(found)
        for row, person in enumerate(people):
            role = str(person.action) if person.swings_hz else "posing"
            pairs[role, alerts[found[row]]["properties"]["action"] if row in found else "no alert"] += 1
    ordered = Counter(dict(sorted(pairs.items(), key=lambda item: _CAST.index(item[0][0]))))
    answers = "standing", "sitting", "lying", "waving", "handshaking", "unknown", "walking", "running"
    _table(ordered, [*answers, "no alert"])
    gaits = [
        ((truth in _SPEEDS_M_S and truth) == (said in _SPEEDS_M_S and said), count)
        for (truth, said), count in pairs.items()
        if said != "no alert"
    ]
    right, total = sum(count for same, count in gaits if same), sum(count for _, count in gaits)
    click.echo(
        f"still, walking or running: {right} of {total} ({right / total:.0%}); {surplus} duplicate alerts"
    )


if __name__ == "__main__":
    main()
