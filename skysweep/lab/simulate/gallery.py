"""`python -m skysweep.lab.simulate.gallery FILE`: the demo scene in heavy weather, plain and enhanced.

Also prints what the generator and each enhancer cost on one core.
"""

import statistics
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Final

import click
import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.fleet import FLIGHTS, demo_scene
from skysweep.lab.simulate.flight import film
from skysweep.lab.simulate.weather import CONDITIONS, degrade
from skysweep.vision.enhancers import LEARNED, load_enhancer
from skysweep.vision.routing import Router
from skysweep.vision.runtime import Processor
from skysweep.vision.types import Weather

_STRENGTH = 0.85
_COLUMNS: Final = ("none", "stretch", "routed", "unified")
_WINDOW = np.s_[90:280, 715:1055]


def _captioned(image: Image, text: str) -> Image:
    cell = cv2.copyMakeBorder(image[_WINDOW], 24, 2, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    cv2.putText(cell, text, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (30, 30, 30), 1, cv2.LINE_AA)
    return np.asarray(cell, np.uint8)


def _report(name: str, work: Callable[[], Image]) -> None:
    times_s = timeit.repeat(work, timer=time.process_time, repeat=41, number=1)
    click.echo(f"{name}: {1000 * statistics.median(times_s):.1f} ms")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write the picture to FILE, as WebP."""
    cv2.setNumThreads(1)
    _, (clear, _) = next(film(demo_scene(), replace(FLIGHTS["sim-clear"], duration_s=0.2)))
    enhancers = {name: load_enhancer(name, engine=Processor(1)) for name in ("stretch", "edge", *LEARNED)}
    rows = []
    for seed, condition in enumerate(CONDITIONS):
        rng = np.random.default_rng(seed)
        degraded = degrade(clear, condition, _STRENGTH, rng)
        weather = Weather(*(float(name in condition) for name in Weather._fields))
        cells = []
        for column in _COLUMNS:
            router = Router(column, edge_filter=False)
            enhanced = router.enhance(degraded, weather, lambda name, image: enhancers[name](image))
            cells.append(_captioned(enhanced, condition if column == "none" else column))
        rows.append(np.hstack(cells))
        making = partial(degrade, clear[:256, :256], condition, _STRENGTH, rng)
        _report(f"making {condition}, 256 x 256", making)
    for name, enhance in enhancers.items():
        _report(f"{name} enhancer, 1024 x 576", partial(enhance, degraded[:576, :1024].copy()))
    file.write_bytes(cv2.imencode(".webp", np.vstack(rows), (cv2.IMWRITE_WEBP_QUALITY, 75))[1].tobytes())


if __name__ == "__main__":
    command()
