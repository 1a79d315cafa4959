"""Frames a second through a detector on an NVIDIA card: `python -m benchmarks.card_speed VIDEO`."""

import time
from itertools import islice
from pathlib import Path

import click
import cv2
import numpy as np

from skysweep.video.reader import VideoFile
from skysweep.vision.cuda import Card
from skysweep.vision.detector import Detector

_SIZES_PX = (1024, 576), (1920, 1080)
_WARM_UP_BATCHES = 6


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, path_type=Path))
@click.option("--model", type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=3.0)
def main(video: Path, model: Path | None, seconds: float) -> None:
    with VideoFile(video) as file:
        frames = [image for _, image in islice(file.frames(), 0, 160, 10)]
    detector = Detector(model, Card(0))
    for size in _SIZES_PX:
        batch = [np.asarray(cv2.resize(frame, size), np.uint8) for frame in frames]
        for _ in range(_WARM_UP_BATCHES):
            detector.detect_all(batch)
        started, done = time.perf_counter(), 0
        while (spent_s := time.perf_counter() - started) < seconds:
            done += len(detector.detect_all(batch))
        click.echo(f"{size[0]} × {size[1]}, {len(batch)} at a time: {done / spent_s:.0f} frames a second")


if __name__ == "__main__":
    main()
