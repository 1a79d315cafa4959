"""Damaged input gives sound poses or an InputError. FUZZ_ROUNDS makes a longer run."""

import math
import os
import random
from contextlib import suppress

import pytest

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.dji_cloud import pose_from_osd
from skysweep.footage.telemetry.klv import KlvDecoder
from skysweep.footage.telemetry.load import read_any
from skysweep.footage.telemetry.mavlink import WANTED, MavlinkDecoder
from tests.footage.telemetry import samples
from tests.footage.telemetry.test_live import osd
from tests.footage.telemetry.test_media import DEWARP, DJI

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
TOKENS = [
    b"",
    b"0",
    b"-",
    b"nan",
    b"1e999",
    b"9" * 30,
    b"\0" * 4,
    b"\xff" * 4,
    b",",
    b".",
    b'"',
    b"\n",
    b"-->",
    b"/0",
]
OLD_CUE = (
    "HOME (8.1, 47.2, 3m) 2020.1.2 3:04:05 DZOOM 1.0, "
    "GPS (8.1000, 47.2000, 9), D 1.0m, H 2.0m, G.PRY (1°, 2°, 3°)"
)


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 2, 5, 20])):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        new = chance.choice(
            [chance.choice(TOKENS), chance.randbytes(2), data[other : other + chance.randrange(200)]]
        )
        data[at : at + chance.choice([0, len(new), len(new), 30])] = new
    return bytes(data[: chance.randrange(len(data) + 1)] if chance.random() < 0.2 else data)


def assert_sound(poses):
    for pose in poses:
        assert all(value is None or math.isfinite(value) for value in pose), pose
        assert (pose.latitude is None) == (pose.longitude is None)
        assert pose.position is None or (abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180)


def packet(time_s):
    return samples.klv_packet(samples.klv_items(time_s))


def flight_cues():
    return samples.srt(samples.named_cue(*samples.flown(n)[:2], samples.START) for n in range(4))


SEEDS = {
    "named.srt": lambda path: path.write_text(flight_cues()),
    "old.srt": lambda path: path.write_bytes(samples.srt([OLD_CUE] * 3).encode()),
    "a.csv": lambda path: path.write_text(samples.airdata(seconds=5, rate=1, recordings=[(0, 3)])),
    "a.tlog": lambda path: path.write_bytes(samples.tlog(2)),
    "a.klv": lambda path: path.write_bytes(b"".join(map(packet, range(4)))),
    "a.jpg": lambda path: samples.write_photo(path, DJI + DEWARP, size=(8, 6)),
    "a.tif": lambda path: samples.write_photo(path, DJI + DEWARP, size=(8, 6)),
    "a.ts": lambda path: samples.write_video(path, 1, klv=packet),
    "a.mp4": lambda path: samples.embed_subtitles(path, [OLD_CUE] * 2),
}


@pytest.mark.parametrize("name", SEEDS)
def test_files(tmp_path, name):
    SEEDS[name](path := tmp_path / name)
    original, chance, read = path.read_bytes(), random.Random(name), 0
    for _ in range(ROUNDS):
        path.write_bytes(damaged(original, chance))
        with suppress(InputError):
            assert_sound(read_any(path).poses)
            read += 1
    assert read > ROUNDS / 20


def test_joins(tmp_path):
    chance, log, joined = (
        random.Random(1),
        samples.airdata(seconds=8, rate=2, recordings=[(0, 4)]).encode(),
        0,
    )
    for number in range(ROUNDS):
        (tmp_path / "a.srt").write_bytes(damaged(flight_cues().encode(), chance))
        (path := tmp_path / f"{number}.txt").write_bytes(damaged(log, chance))
        with suppress(InputError):
            assert_sound(read_any(tmp_path / "a.srt", path).poses)
            joined += 1
    assert joined > ROUNDS / 20


def test_links_with_right_checksums_round_wrong_values():
    chance, klv, mavlink = random.Random(2), KlvDecoder(), MavlinkDecoder()
    for time_s in range(ROUNDS * 5):
        items = {chance.randrange(2, 110): chance.randbytes(chance.choice([0, 2, 4, 8])) for _ in range(20)}
        assert_sound(klv.feed(samples.klv_packet(samples.klv_items() | items), time_s))
        assert_sound(klv.feed(damaged(packet(0), chance), time_s))
        for number in WANTED:
            frame = (
                b"\xfd\0\0\0\0\1\1" + number.to_bytes(3, "little") + chance.randbytes(chance.randrange(60))
            )
            assert_sound(filter(None, [mavlink.take(frame + b"\0\0", time_s)]))
        assert_sound(mavlink.feed(damaged(samples.mav_position() * 3, chance), time_s))
        assert_sound(filter(None, [pose_from_osd(damaged(osd(), chance), time_s)]))
