"""Time and peak memory to read two hours of each format, each in a process of its own.

python -m benchmarks.telemetry_speed
"""

import math
import multiprocessing
import random
import resource
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

_SECONDS = 7200
_START = datetime(2025, 6, 1, 10, tzinfo=UTC)


def _flight(rate_hz: int) -> Iterator[tuple[float, float, float, float, float]]:
    """Time, latitude, longitude, height and yaw of wide circles; every value changes at every step."""
    for step in range(_SECONDS * rate_hz):
        time_s = step / rate_hz
        turn = time_s / 60
        yaw_deg = math.degrees(turn) % 360 - 180
        north, east = 47 + 0.005 * math.sin(turn), 8 + 0.007 * math.cos(turn)
        yield time_s, north, east, 80 + 40 * math.sin(turn / 3), yaw_deg


def _srt(rate_hz: int) -> Iterator[bytes]:
    chance = random.Random(0)
    for index, (time_s, north, east, height_m, yaw_deg) in enumerate(_flight(rate_hz)):
        clock = _START + timedelta(seconds=time_s)
        code = f"{clock - timedelta(hours=10):%H:%M:%S,%f}"[:-3]
        yield (
            f'{index + 1}\n{code} --> {code}\n<font size="28">FrameCnt: {index + 1}, DiffTime: 33ms\n'
            f"{clock:%F %T}.{clock.microsecond // 1000:03}\n[iso: {chance.choice((100, 1600))}] "
            f"[shutter: 1/{chance.choice((60, 640, 1000))}.0] [fnum: 2.8] [ev: 0] [focal_len: 24.00] "
            f"[dzoom_ratio: 1.00], [latitude: {north:.6f}] [longitude: {east:.6f}] "
            f"[rel_alt: {height_m:.3f} abs_alt: {height_m + 400:.3f}] "
            f"[gb_yaw: {yaw_deg:.1f} gb_pitch: -60.0 gb_roll: 0.0] </font>\n\n"
        ).encode()


def _airdata() -> Iterator[bytes]:
    yield (
        b"time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),"
        b"altitude_above_seaLevel(feet),distance(feet),compass_heading(degrees),isVideo,"
        b"gimbal_heading(degrees),gimbal_pitch(degrees),gimbal_roll(degrees)" + b",other" * 40 + b"\n"
    )
    for time_s, north, east, height_m, yaw_deg in _flight(10):
        yield (
            f"{time_s * 1000:.0f},{_START + timedelta(seconds=time_s):%F %T},{north},{east},{height_m},"
            f"{height_m + 400},{time_s},{yaw_deg:.1f},1,{yaw_deg:.1f},-60,0{',12.345' * 40}\n"
        ).encode()


def _tlog() -> Iterator[bytes]:
    """Position, attitude, gimbal and GPS five times a second, among 100 messages a second."""
    from pymavlink.dialects.v20 import ardupilotmega as dialect

    link = dialect.MAVLink(None, 1, 1)
    others = [link.vfr_hud_encode(1, 2, 3, 4, 5, 6).pack(link)] * 16
    for time_s, north, east, height_m, yaw_deg in _flight(5):
        place = round(north * 1e7), round(east * 1e7), round(height_m * 1e3) + 400_000
        messages = [
            link.attitude_encode(0, 0.1, 0.1, math.radians(yaw_deg), 0, 0, 0),
            link.gps_raw_int_encode(0, 3, *place, 80, 90, 0, 0, 14),
            link.gimbal_device_attitude_status_encode(0, 0, 0, 32, [0.87, 0, -0.5, 0], 0, 0, 0, 0),
            link.global_position_int_encode(0, *place, round(height_m * 1e3), 0, 0, 0, 0),
        ]
        stamp = round((_START.timestamp() + time_s) * 1e6).to_bytes(8)
        yield b"".join(stamp + frame for frame in others + [each.pack(link) for each in messages])


def _klv() -> Iterator[bytes]:
    from skysweep.footage.telemetry.klv import KEY, checksum

    for time_s, north, east, _, yaw_deg in _flight(5):
        items = {
            2: round((_START.timestamp() + time_s) * 1e6).to_bytes(8),
            5: round((yaw_deg + 180) * 182).to_bytes(2),
            13: struct.pack(">i", round(north / 90 * 2**31)),
            14: struct.pack(">i", round(east / 180 * 2**31)),
        }
        items |= dict.fromkeys((6, 7, 15, 16, 17, 22, *range(25, 34)), b"\x20\0")
        items |= dict.fromkeys((18, 19, 20, 21, 23, 24), b"\x10\0\0\0")
        body = b"".join(bytes([tag, len(value)]) + value for tag, value in items.items()) + b"\x01\x02"
        packet = KEY + bytes([0x81, len(body) + 2]) + body
        yield packet + checksum(packet).to_bytes(2)


def _measure(path: Path) -> None:
    from skysweep.footage.telemetry.load import read_any

    began, began_cpu = time.perf_counter(), time.process_time()
    count = len(read_any(path).poses)
    wall_s, cpu_s = time.perf_counter() - began, time.process_time() - began_cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{path.name:<16} {path.stat().st_size / 1e6:4.0f} MB {count:8,} poses "
        f"{wall_s:5.2f} s ({cpu_s:.2f} s of CPU) {peak / 1e6:4.0f} MB peak"
    )


_FORMATS: dict[str, Callable[[], Iterator[bytes]]] = {
    "30fps.srt": lambda: _srt(30),
    "60fps.srt": lambda: _srt(60),
    "10hz.csv": _airdata,
    "5hz.tlog": _tlog,
    "5hz.klv": _klv,
}


def _write(path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(_FORMATS[path.name]())


def main() -> None:
    # A child's peak memory starts at its parent's, so this process stays small.
    with tempfile.TemporaryDirectory() as folder:
        for name in _FORMATS:
            for step in (_write, _measure):
                process = multiprocessing.get_context("spawn").Process(target=step, args=[Path(folder, name)])
                process.start()
                process.join()
                if process.exitcode:
                    sys.exit(process.exitcode)
            Path(folder, name).unlink()


if __name__ == "__main__":
    main()
