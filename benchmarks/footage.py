"""The flights that speed is measured on: drawn once, and looped to any length."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import av
import click

from skysweep.footage.telemetry.formats.srt import find_srt
from skysweep.footage.video.reader import VideoFile
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import draw_scene, scatter_people

_USUAL = Flight(
    duration_s=10,
    speed_m_s=5,
    height_m=30,
    pitch_deg=-90,
    size_px=(1920, 1080),
    frame_rate=30,
    bit_rate_mbit_s=5,
)

footage_option = click.option(
    "--footage", default="runs/bench", type=click.Path(path_type=Path), help="Keeps the drawn flights."
)


class SpeedCase(NamedTuple):
    flight: Flight
    aim: float
    """The speed to aim for, as a multiple of the peer's."""
    people: int = 2
    ground_m: tuple[float, float] = (100, 60)


CASES = {
    "clear": SpeedCase(_USUAL, 8),
    "empty": SpeedCase(_USUAL, 8, people=0),
    "crowded": SpeedCase(_USUAL, 3, people=40),
    "fog": SpeedCase(replace(_USUAL, condition="fog", strength=0.7), 6),
    "dark": SpeedCase(replace(_USUAL, condition="dark", strength=0.7), 6),
    "snow": SpeedCase(replace(_USUAL, condition="snow", strength=0.7), 6),
    "720p": SpeedCase(replace(_USUAL, size_px=(1280, 720), bit_rate_mbit_s=3), 3),
    "4k": SpeedCase(replace(_USUAL, size_px=(3840, 2160), bit_rate_mbit_s=20, duration_s=6), 3),
    "15m": SpeedCase(replace(_USUAL, height_m=15), 3),
    "120m": SpeedCase(replace(_USUAL, height_m=120), 3, ground_m=(160, 180)),
    "oblique": SpeedCase(replace(_USUAL, pitch_deg=-30), 3, ground_m=(160, 120)),
    "hover": SpeedCase(replace(_USUAL, speed_m_s=0), 3),
    "fast": SpeedCase(replace(_USUAL, speed_m_s=15), 3, ground_m=(190, 60)),
    "keyframes-10s": SpeedCase(replace(_USUAL, keyframe_interval_s=10), 1.5),
}


def drawn(name: str, folder: Path) -> Path:
    """The video of a case, which is kept in `folder`."""
    case, video = CASES[name], folder / f"{name}.mp4"
    if not video.with_suffix(".SRT").exists():
        seed = 100 + list(CASES).index(name)
        scene = draw_scene(scatter_people(case.people, (60, 36), seed), case.ground_m, seed=seed)
        write_flight(scene, replace(case.flight, seed=seed), video)
    return video


def loop(video: Path, times: int, folder: Path) -> Path:
    """Copies of the video with no re-encoding, and an SRT in which each flies on from the last."""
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
        turns = (_delayed(_moved(text, turn), turn * length_s) for turn in range(times))
        path.with_suffix(".srt").write_text("\n".join(turns))
    return path


def _delayed(srt: str, delay_s: float) -> str:
    def shift(match: re.Match[str]) -> str:
        moment = datetime.fromisoformat(f"2000-01-01T{match[0]}") + timedelta(seconds=delay_s)
        return f"{moment:%H:%M:%S,%f}"[:-3]

    return re.sub(r"\d\d:\d\d:\d\d,\d{3}(?= -->)|(?<=--> )[\d:,]+", shift, srt)


def _moved(srt: str, laps: int) -> str:
    for name in ("latitude", "longitude"):
        parts = re.split(rf"(?<={name}: )(-?[\d.]+)", srt)
        values = [float(part) for part in parts[1::2]]
        parts[1::2] = [f"{value + laps * (values[-1] - values[0]):.6f}" for value in values]
        srt = "".join(parts)
    return srt
