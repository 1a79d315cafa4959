"""Times `skysweep scan` and the peers in turn, on drawn CASES (all by default) or on videos of your own.

Each figure is times real time, which is also streams. Start-up is taken out by timing two lengths.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import cv2

from benchmarks.footage import CASES, drawn, footage_option, loop
from skysweep.footage.video.reader import VideoFile
from skysweep.vision.runtime import CORE

_SHORT_S, _LONGER = 48, 4


def peer(video: Path, model: Path) -> float:
    """OpenCV, and YOLO11n with OpenVINO's defaults on a frame a second. Its output is not even read."""
    request = CORE.compile_model(model, "CPU").create_infer_request()
    height, width = list(request.get_input_tensor().shape)[2:]

    def watch() -> None:
        capture = cv2.VideoCapture(str(video))
        rate = round(capture.get(cv2.CAP_PROP_FPS))
        for index in itertools.count():
            more, image = capture.read()
            if not more:
                return
            if index % rate == 0:
                request.infer([cv2.dnn.blobFromImage(image, 1 / 255, (width, height), swapRB=True)])

    return _length_s(video) / _seconds(watch, runs=2)  # The first warms the model.


def scan(video: Path) -> tuple[float, float]:
    """The speed, and the seconds of start-up."""
    with tempfile.TemporaryDirectory() as name:
        timings = []
        for times in 1, _LONGER:
            looped = loop(video, times * max(int(_SHORT_S / _length_s(video)), 1), Path(name))
            command = [sys.executable, "-m", "skysweep", "scan", str(looped), "--out", f"{name}/out"]
            took_s = _seconds(partial(subprocess.run, command, check=True, capture_output=True))
            timings.append((_length_s(looped), took_s))
    (short_s, short_took_s), (long_s, long_took_s) = timings
    speed = (long_s - short_s) / (long_took_s - short_took_s)
    return speed, short_took_s - short_s / speed


def _length_s(video: Path) -> float:
    with VideoFile(video) as source:
        return source.duration_s


def _seconds(work: Callable[[], object], runs: int = 1) -> float:
    return min(timeit.repeat(work, number=1, repeat=runs))


def _in_peers(folder: Path, *arguments: str | Path) -> str:
    command = [folder / "bin/python", Path(__file__).with_name("peers.py"), *arguments]
    # Ultralytics would report its use, and install whatever it misses.
    quiet = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder.absolute())}
    return subprocess.check_output(command, env=os.environ | quiet, text=True)


@click.command(help=__doc__)
@click.argument("cases", nargs=-1)
@click.option(
    "--peers", default=".venv-peers", type=click.Path(exists=True, path_type=Path), help="Their environment."
)
@footage_option
def main(cases: tuple[str, ...], peers: Path, footage: Path) -> None:
    if not (model := peers / "yolo11n.onnx").exists():
        _in_peers(peers, "export", peers)
    videos = {case: drawn(case, footage) if case in CASES else Path(case) for case in cases or CASES}
    click.echo("| Case | Peer | `scan` | Ratio | Aim | Start-up |\n| --- | --- | --- | --- | --- | --- |")
    for case, video in videos.items():
        theirs, (ours, start_up_s) = peer(video, model), scan(video)
        aim = CASES[case].aim if case in CASES else ""
        click.echo(
            f"| {case} | {theirs:.1f} | {ours:.1f} | {ours / theirs:.1f} | {aim} | {start_up_s:.1f} s |"
        )
    case, video = next(iter(videos.items()))
    frame_s = float(_in_peers(peers, "sahi", peers, video).split()[-1])
    click.echo(f"Ultralytics with SAHI on a frame a second, without decoding: {1 / frame_s:.1f} on {case}")


if __name__ == "__main__":
    main()
