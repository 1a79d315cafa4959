"""Plays the aircraft: sends real video, KLV and MAVLink in real time, on loopback."""

import json
import math
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import NamedTuple

import av
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from skysweep.core.process import Server, claim_port
from skysweep.footage.telemetry.klv import KEY, checksum
from skysweep.sources.mediamtx_server import MEDIAMTX

TICKS = 90_000
FORMATS = {"rtsp": "rtsp", "rtmp": "flv", "udp": "mpegts"}


def udp_port():
    return claim_port(kind=socket.SOCK_DGRAM)


def udp_url(port):
    return f"udp://127.0.0.1:{port}?localaddr=127.0.0.1&pkt_size=1316"


class Clip(NamedTuple):
    """An MPEG-TS file's packets, as (pts, dts, keyframe, data) from a first pts of 0."""

    path: object
    packets: list
    ticks: int


def read_clip(path, rate):
    with av.open(path) as container:
        found = [each for each in container.demux(video=0) if each.size]
        start = found[0].pts
        packets = [(each.pts - start, each.dts - start, each.is_keyframe, bytes(each)) for each in found]
    return Clip(path, packets, len(packets) * TICKS // rate)


class Sender:
    """Sends `clip` over and over in a `with` block, whose end cuts the link. `clip` may be changed."""

    def __init__(self, url, clip, klv=None):
        self.url, self.clip, self.klv = url, clip, klv
        self.started_at = self.error = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _send(self):
        scheme = self.url.partition(":")[0]
        options = {"flush_packets": "1", **({"rtsp_transport": "tcp"} if scheme == "rtsp" else {})}
        try:
            with av.open(self.url, "w", FORMATS[scheme], options) as output, av.open(self.clip.path) as model:
                video = output.add_stream_from_template(model.streams.video[0])
                data = self.klv and output.add_data_stream("klv")
                output.start_encoding()
                self.started_at, offset = time.time(), TICKS
                while True:
                    clip = self.clip
                    for pts, dts, keyframe, payload in clip.packets:
                        if self._stop.wait(self.started_at + (offset + dts) / TICKS - 1 - time.time()):
                            return
                        output.mux(_packet(video, payload, offset + pts, offset + dts, keyframe))
                        if self.klv and dts >= 0:
                            pose = self.klv((offset + dts) / TICKS - 1)
                            output.mux(_packet(data, klv_packet(pose), offset + dts, offset + dts, True))
                    offset += clip.ticks
        except av.FFmpegError as error:
            print(f"sending to {self.url}: {error!r}")
            self.error = error


def _packet(stream, payload, pts, dts, keyframe):
    packet = av.Packet(payload)
    packet.stream, packet.time_base = stream, Fraction(1, TICKS)
    packet.pts, packet.dts, packet.is_keyframe = pts, dts, keyframe
    return packet


def klv_packet(pose):
    """ST 0601 for a level aircraft over ground at 100 m."""

    def unsigned(value, low, high, size):
        return round((value - low) / (high - low) * (256**size - 1)).to_bytes(size)

    def signed(value, limit, size):
        return round(value / limit * (256**size // 2 - 1)).to_bytes(size, signed=True)

    items = {
        2: struct.pack(">Q", round(time.time() * 1e6)),
        5: unsigned(pose.yaw_deg % 360, 0, 360, 2),
        6: bytes(2),
        7: bytes(2),
        13: signed(pose.latitude, 90, 4),
        14: signed(pose.longitude, 180, 4),
        15: unsigned(100 + pose.height_m, -900, 19_000, 2),
        16: unsigned(math.degrees(2 * math.atan(34.6 / 2 / pose.focal_35mm)), 0, 180, 2),
        18: bytes(4),
        19: signed(pose.pitch_deg, 180, 4),
        20: bytes(4),
        25: unsigned(100, -900, 19_000, 2),
    }
    body = b"".join(bytes([tag, len(value)]) + value for tag, value in items.items()) + b"\x01\x02"
    head = KEY + bytes([len(body) + 2]) + body
    return head + checksum(head).to_bytes(2)


def mavlink_bytes(pose):
    """A gimbal's angles, then the position."""
    link = mavlink.MAVLink(None, 1, 1)
    place = round(pose.latitude * 1e7), round(pose.longitude * 1e7)
    heights_mm = round((100 + pose.height_m) * 1000), round(pose.height_m * 1000)
    messages = [
        link.mount_orientation_encode(0, 0, pose.pitch_deg, 0, pose.yaw_deg),
        link.global_position_int_encode(0, *place, *heights_mm, 0, 0, 0, round(pose.yaw_deg % 360 * 100)),
    ]
    return b"".join(each.pack(link) for each in messages)


def osd_message(pose):
    """As a Mavic 3E's."""
    gimbal = {"gimbal_pitch": pose.pitch_deg, "gimbal_roll": 0, "gimbal_yaw": pose.yaw_deg}
    place = {"latitude": pose.latitude, "longitude": pose.longitude, "elevation": pose.height_m}
    return json.dumps({"data": {**place, "attitude_head": pose.yaw_deg, "66-0-0": gimbal}})


@contextmanager
def repeating(action, interval_s=0.2):
    stop = threading.Event()

    def repeat():
        while not stop.wait(interval_s):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def mavlink_over_udp(port, pose):
    channel = socket.socket(type=socket.SOCK_DGRAM)
    with channel, repeating(lambda: channel.sendto(mavlink_bytes(pose), ("127.0.0.1", port))):
        yield


class Camera:
    """A MediaMTX that stands for a camera's own server. It is read with a password."""

    PASSWORD = "hunter2hunter2"

    def __init__(self, folder, cache_dir):
        self.ports = {"rtsp": claim_port(), "rtmp": claim_port(), "srt": udp_port()}
        self.feed_ports = {"h264": udp_port(), "hevc": udp_port()}
        feeds = {
            f"ts-{codec}": {"source": f"udp+mpegts://127.0.0.1:{port}", "srtReadPassphrase": self.PASSWORD}
            for codec, port in self.feed_ports.items()
        }
        config = {
            **{f"{name}Address": f"127.0.0.1:{port}" for name, port in self.ports.items()},
            "rtspTransports": ["tcp"],
            "hls": False,
            "webrtc": False,
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "pilot", "pass": self.PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {**feeds, "all_others": {}},
        }
        (folder / "camera.yml").write_text(json.dumps(config))
        command = [MEDIAMTX.fetch(cache_dir), folder / "camera.yml"]
        self.server = Server("The camera", command, folder / "camera.log", self._is_ready, folder)

    def _is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["rtmp"])):
            return True

    def feed_url(self, scheme, name):
        if scheme == "srt":
            return udp_url(self.feed_ports[name])
        return f"{scheme}://127.0.0.1:{self.ports[scheme]}/{scheme}/{name}"

    def read_url(self, scheme, name):
        place = f"127.0.0.1:{self.ports[scheme]}"
        return {
            "rtsp": f"rtsp://pilot:{self.PASSWORD}@{place}/rtsp/{name}",
            "rtmp": f"rtmp://{place}/rtmp/{name}?user=pilot&pass={self.PASSWORD}",
            "srt": f"srt://{place}?streamid=read:ts-{name}:pilot:{self.PASSWORD}&passphrase={self.PASSWORD}",
        }[scheme]
