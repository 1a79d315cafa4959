from contextlib import suppress

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.core.errors import InputError
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.messages import MAX_MESSAGE_BYTES, decode, encode
from skysweep.footage.video.reader import Packet, VideoFile
from skysweep.geo.pose import Pose

# Written out as docs/reference/formats.md gives it: every later release must still read this.
VERSION_1 = {
    "version": 1,
    "kind": "chunk",
    "recording": {"drone": "älpha", "id": "a55d", "source": "a.mp4", "started_at": 1.7e9},
    "sequence": 4,
    "codec": {"name": "h264", "extradata": b"\x01", "width_px": 1920, "height_px": 1080},
    "packets": [{"video_time_s": 2.0, "keyframe": True, "data": b"\x00\xff"}],
    "poses": [{"time_s": 2.0, "latitude": 43.5, "longitude": 16.4, "height_m": 30.0}],
}


def test_version_1_is_read_and_round_trips():
    chunk = decode(msgpack.packb(VERSION_1))
    assert (chunk.recording.drone, chunk.poses) == ("älpha", [Pose(2.0, 43.5, 16.4, 30.0)])
    assert decode(encode(chunk)) == chunk


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "format version 99"),
        ({"sequence": -1}, "sequence"),
        ({"poses": [{"time_s": 0, "latitude": float("nan")}]}, "latitude"),
        ({"recording": {**VERSION_1["recording"], "drone": "a\nb"}}, "printable"),
    ],
)
def test_a_bad_message_names_its_fault(change, cause):
    with pytest.raises(InputError, match=cause):
        decode(msgpack.packb(VERSION_1 | change))


@given(st.integers(0, 300), st.binary(max_size=4), st.booleans())
def test_damage_raises_only_input_errors(place, junk, cut):
    whole = msgpack.packb(VERSION_1)
    with suppress(InputError):
        assert decode(whole[:place] + junk + (b"" if cut else whole[place + len(junk) :])).sequence >= 0


def test_a_frame_over_the_limit_is_refused():
    chunk = decode(msgpack.packb(VERSION_1))
    with pytest.raises(InputError, match="16 MiB"):
        encode(chunk.model_copy(update={"packets": [Packet(0, True, bytes(MAX_MESSAGE_BYTES))]}))


def test_chunks_carry_the_files_own_packets_and_their_poses(search):
    with VideoFile(search.videos[0]) as video:
        chunks, packets = list(read_file(video.path, "east", pytest.fail)), list(video.packets())
    assert [packet for chunk in chunks for packet in chunk.packets] == packets
    assert [chunk.sequence for chunk in chunks] == list(range(len(chunks)))
    assert [chunk.last for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    assert all(chunk.poses for chunk in chunks[:-1])
