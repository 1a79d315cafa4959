"""Times `skysweep scan` beside OpenCV merely decoding the same video.

Start-up is taken out by timing the video looped to two lengths, and subtracting.
"""

import itertools
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import av
import click
import cv2

from skysweep.simulate.fleet import demo_scene
from skysweep.simulate.flight import Flight, write_flight
from skysweep.telemetry.srt import find_srt
from skysweep.video.reader import VideoFile
from skysweep.vision.runtime import CORE


def loop(video: Path, times: int, folder: Path) -> Path:
    """The video and its SRT, one copy after another, with no re-encoding."""
    path = folder / f"looped-{times}.mp4"
    with VideoFile(video) as source:
        length_s = source.duration_s
    with av.open(path, "w") as output:
        for turn in range(times):
            with av.open(video) as container:
                stream = container.streams.video[0]
                copy = output.streams.video[0] if turn else output.add_stream_from_template(stream)
                shift = round(turn * length_s / float(stream.time_base or 1))
                for packet in container.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, copy
                        output.mux(packet)
    if srt := find_srt(video):
        text = srt.read_text("utf-8-sig")
        path.with_suffix(".srt").write_text(
            "\n".join(_delayed(text, turn * length_s) for turn in range(times))
        )
    return path


def _delayed(srt: str, delay_s: float) -> str:
    def shift(match: re.Match[str]) -> str:
        moment = datetime.fromisoformat(f"2000-01-01T{match[0]}") + timedelta(seconds=delay_s)
        return f"{moment:%H:%M:%S,%f}"[:-3]

    return re.sub(r"\d\d:\d\d:\d\d,\d{3}(?= -->)|(?<=--> )[\d:,]+", shift, srt)


def decode(video: Path) -> None:
    capture = cv2.VideoCapture(str(video))
    while capture.read()[0]:
        pass


def peer_for(model: Path) -> Callable[[Path], None]:
    """With OpenVINO's own defaults, and without the time that reading its output would take."""
    request = CORE.compile_model(model, "CPU").create_infer_request()
    height, width = list(request.get_input_tensor().shape)[2:]

    def peer(video: Path) -> None:
        capture = cv2.VideoCapture(str(video))
        rate = round(capture.get(cv2.CAP_PROP_FPS))
        for index in itertools.count():
            more, image = capture.read()
            if not more:
                return
            if index % rate == 0:
                request.infer([cv2.dnn.blobFromImage(image, 1 / 255, (width, height), swapRB=True)])

    return peer


def scan(video: Path) -> None:
    command = [sys.executable, "-m", "skysweep", "scan", str(video), "--out", str(video.parent / "out")]
    subprocess.run(command, check=True, capture_output=True)


def seconds(work: Callable[[Path], None], video: Path) -> float:
    started = time.perf_counter()
    work(video)
    return time.perf_counter() - started


@click.command(help=__doc__)
@click.argument("video", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--loops", default=8, help="How many times longer the long video is.")
@click.option("--runs", default=3, help="The median is reported.")
@click.option(
    "--peer", type=click.Path(exists=True, path_type=Path), help="A detector to run on a frame a second."
)
def main(video: Path | None, loops: int, runs: int, peer: Path | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flight = Flight(size_px=(1920, 1080), frame_rate=30, height_m=32, pitch_deg=-90, duration_s=10)
        video = video or write_flight(demo_scene(), flight, folder / "simulated.mp4")
        short, long = loop(video, 1, folder), loop(video, 1 + loops, folder)
        with VideoFile(video) as source:
            footage_s = source.duration_s * loops
        costs = {}
        for work in [decode, scan, *([peer_for(peer)] if peer else [])]:
            pairs = [(seconds(work, short), seconds(work, long)) for _ in range(runs)]
            costs[work.__name__] = median(both[1] - both[0] for both in pairs)
            start_up_s = median(both[0] for both in pairs) - costs[work.__name__] / loops
            click.echo(
                f"{work.__name__}: {costs[work.__name__]:.2f} s for {footage_s:.0f} s of video "
                f"({footage_s / costs[work.__name__]:.1f}× real time), and {start_up_s:.1f} s of start-up"
            )
        click.echo(f"scan takes {costs['scan'] / costs['decode']:.2f}× the time of decoding")
        if peer:
            click.echo(f"scan is {costs['peer'] / costs['scan']:.1f}× as fast as the peer")


if __name__ == "__main__":
    main()
