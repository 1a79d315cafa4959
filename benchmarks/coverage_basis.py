"""The tables behind the coverage estimate: `python -m benchmarks.coverage_basis VAL`."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.accuracy import PERSON, TOWN_SETS, val_argument
from skysweep.core.types import Image
from skysweep.footage.video.files import read_picture
from skysweep.lab.simulate.pixels import as_image, through_jpeg, zoomed
from skysweep.lab.simulate.weather import CONDITIONS, degrade
from skysweep.lab.training.corpus import to_picture
from skysweep.lab.training.labels import read_labels
from skysweep.search.coverage.clarity import judge, sample_patches
from skysweep.search.coverage.estimate import kept_by
from skysweep.vision.boxes import longer_sides, overlaps
from skysweep.vision.ensemble import LocalEnsemble
from skysweep.vision.types import DEFAULT_MIN_SCORE, Floats

_PICTURES_A_SET = 12
_USUAL_PX = 22
_CROP_PX = np.array([640, 384])

Change = Callable[[Image], Image]


def _crops(val: Path) -> Iterator[tuple[Image, Floats]]:
    """A crop of each picture, scaled so that its median person is 32 px, and the boxes near that size."""
    for name in (*TOWN_SETS, "wilderness"):
        labelled = [(each.path, to_picture(each, PERSON)) for each in read_labels(val / name)]
        peopled = [(path, one.boxes[one.classes == 0]) for path, one in labelled if (one.classes == 0).any()]
        for path, boxes in peopled[:: max(len(peopled) // _PICTURES_A_SET, 1)][:_PICTURES_A_SET]:
            scale = 32 / float(np.median(longer_sides(boxes)))
            image, boxes = zoomed(read_picture(path), scale), boxes * np.float32(scale)
            size = np.minimum(_CROP_PX * 32 // _USUAL_PX, image.shape[1::-1])
            start = np.clip(np.median(boxes[:, :2], axis=0) - size / 2, 0, image.shape[1::-1] - size)
            (left, top), (right, bottom) = start.astype(int), start.astype(int) + size
            boxes = boxes - np.array([left, top, left, top], np.float32)
            kept = ((boxes >= 0) & (boxes <= np.tile(size, 2))).all(1) & (abs(longer_sides(boxes) - 33) < 10)
            yield image[top:bottom, left:right], boxes[kept]


def _coarsen(size_px: int, image: Image) -> Image:
    return as_image(cv2.resize(zoomed(image, size_px / _USUAL_PX), image.shape[1::-1]))


def _blur(sigma_px: float, image: Image) -> Image:
    return _compress(cv2.GaussianBlur(image, (0, 0), sigma_px))


def _smear(length_px: int, image: Image) -> Image:
    return _compress(cv2.blur(image, (1, length_px)))


def _dim(level: int, image: Image) -> Image:
    noise = np.random.default_rng(0).normal(0, 1.5, image.shape)
    return _compress((image * (level / image.mean()) + noise).round().clip(0, 255).astype(np.uint8))


def _compress(image: cv2.typing.MatLike) -> Image:
    """Compress as a camera would, since that adds fine detail of its own."""
    return through_jpeg(as_image(image), 85)


@click.command()
@val_argument
def main(val: Path) -> None:
    """The share of people who get a box, by size, blur and weather."""
    cv2.setNumThreads(1)
    ensemble, crops, rng = LocalEnsemble(None, threads=1), list(_crops(val)), np.random.default_rng(0)

    def trial(name: str, size_px: float, change: Change = np.copy) -> NDArray[np.bool_]:
        found, kept = [], []
        for crop, boxes in crops:
            image = change(zoomed(crop, size_px / 32))
            analysis, clarity = ensemble.analyse(image), judge(sample_patches(image, 1))
            strong = analysis.detections.boxes[analysis.detections.scores >= DEFAULT_MIN_SCORE]
            found.append((overlaps(boxes * np.float32(size_px / 32), strong) >= 0.3).any(1))
            if min(crop.shape[:2]) > 300:  # The wilderness tiles are far smaller than any frame.
                kept.append(kept_by(analysis.weather, clarity.sharpness) * clarity.light.mean())
        hits = np.concatenate(found)
        click.echo(f"{name}: recall {hits.mean():.2f} of {len(hits)}; the estimate keeps {np.mean(kept):.2f}")
        return hits

    for size_px in 6, 8, 11, 16, _USUAL_PX, 32:
        trial(f"{size_px} px", size_px)
    for size_px in 8, 11, 16:
        trial(f"{size_px} px, enlarged to 22", _USUAL_PX, partial(_coarsen, size_px))
    for sigma_px in 1, 1.5, 2, 3, 6:
        trial(f"blur {sigma_px} px", _USUAL_PX, partial(_blur, sigma_px))
    for length_px in 5, 9, 21:
        trial(f"smear {length_px} px", _USUAL_PX, partial(_smear, length_px))
    for level in 2, 4, 8, 16:
        trial(f"mean level {level}", _USUAL_PX, partial(_dim, level))
    for condition in CONDITIONS:
        first, second = (
            trial(condition, _USUAL_PX, partial(degrade, condition=condition, strength=0.9, rng=rng))
            for _ in range(2)
        )
        click.echo(f"{condition}: the second draw finds {second[~first].mean():.2f} of those missed")


if __name__ == "__main__":
    main()
