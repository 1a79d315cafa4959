"""`detect` from a cold start, the Python API's speed, and `scan`'s memory on a short and a long video."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from itertools import islice
from pathlib import Path
from statistics import median

import click
import cv2

from benchmarks.footage import drawn, footage_option, loop
from skysweep import Finder

_SKYSWEEP = [sys.executable, "-m", "skysweep"]


def run(*arguments: str | Path) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in MB."""
    started = time.perf_counter()
    command = [*_SKYSWEEP, *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"skysweep {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


@click.command(help=__doc__)
@footage_option
def main(footage: Path) -> None:
    video = drawn("clear", footage)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # First, while this process is small: a child's peak counts from its parent's.
        for times in 10, 100:
            peak_mb = run("scan", loop(video, times, folder), "--out", folder / "out")[1]
            click.echo(f"scan, {10 * times} s of video: {peak_mb:.0f} MB")
        cv2.imwrite(str(photo := folder / "photo.jpg"), cv2.VideoCapture(str(video)).read()[1])
        click.echo(f"detect, one 1080p photo: {median(run('detect', photo)[0] for _ in range(3)):.2f} s")
        finder = Finder()
        photo_s = median(timeit.repeat(lambda: finder.detect(photo), number=1, repeat=5))
        video_s = timeit.timeit(lambda: sum(1 for _ in islice(finder.detect_video(video), 32)), number=1)
        click.echo(f"Finder: {1000 * photo_s:.0f} ms a 1080p photo, {32 / video_s:.1f} video frames a second")


if __name__ == "__main__":
    main()
