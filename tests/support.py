"""Footage and helpers that several test modules share."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction

import av
import numpy as np

from skysweep.geo.earth import Position
from skysweep.lab.simulate.fleet import Demo
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import DrawnPerson, draw_scene

TOKEN = "a-token-for-the-tests"
SKYSWEEP = (sys.executable, "-m", "skysweep")


def record_search(folder):
    people = [
        DrawnPerson(-9, 4, "waving", (40, 40, 205)),
        DrawnPerson(-7.5, 5, "walking", (200, 110, 40)),
        DrawnPerson(-1, -6, "lying", (50, 205, 235)),
        DrawnPerson(6, 6, "running", (30, 120, 240)),
        DrawnPerson(9, -3, "lying", (40, 40, 205)),
    ]
    scene = draw_scene(people, size_m=(70, 70), centre=Position(-16.8, 180.0), seed=3)
    east = Flight(duration_s=6, gps_bias_m=(0.9, -0.6), start_time=datetime(2026, 3, 14, 9, tzinfo=UTC))
    west = replace(east, heading_deg=270, gps_bias_m=(-0.8, 0.7), condition="fog", strength=0.8, seed=1)
    flights = {"east": east, "west": west}
    return Demo(
        [write_flight(scene, each, folder / f"{n}.mp4") for n, each in flights.items()], scene.positions
    )


def write_counter_video(
    path, seconds=6, rate=10, codec="libx264", size=(160, 96), rotation_deg=0, times_s=None, **options
):
    """A video whose brightness gives each frame's number, for `frame_number`."""
    options = {"g": rate, "sc_threshold": 0, "crf": 12, **options}
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream(codec, rate, {name: str(value) for name, value in options.items()})
        stream.codec_context.width, stream.codec_context.height = size
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        tick = Fraction(1, 1000 if times_s else rate)
        stream.codec_context.time_base = tick
        for index, time_s in enumerate(times_s or np.arange(round(seconds * rate)) / rate):
            image = np.full((size[1], size[0], 3), 40 + index % 10 * 20, np.uint8)
            image[:, size[0] // 2 :] = 40 + index // 10 % 20 * 10
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = round(time_s / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def frame_number(image):
    units, tens = image[:, :8].mean(), image[:, -8:].mean()
    return round((units - 40) / 20) + 10 * round((tens - 40) / 10)


def run(*arguments, program=SKYSWEEP, **options):
    return subprocess.run(
        [*program, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options
    )


def wait_for(condition, timeout_s=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return value


@contextmanager
def small_disk(folder, size_mb):
    """Mounts one at `folder`, and gives whether that could be done."""
    folder.mkdir(exist_ok=True)
    options = f"size={size_mb}m,mode=700"
    is_mounted = run("-t", "tmpfs", "-o", options, "tmpfs", folder, program=["mount"]).returncode == 0
    try:
        yield is_mounted
    finally:
        if is_mounted:
            run("--lazy", folder, program=["umount"])


def fill(path):
    """Make a file grow until its small disk is full."""
    assert shutil.disk_usage(path.parent).total <= 2**31
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


def following(log, partitions):
    """A reader of the packet log that begins at the start of these partitions."""
    reader = log.reader()
    reader.follow(dict.fromkeys(partitions))
    return reader
