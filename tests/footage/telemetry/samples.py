"""Small files in each format, written from the formats' descriptions."""

import math
import struct
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from pymavlink.dialects.v20 import ardupilotmega as dialect

from skysweep.footage.telemetry.klv import KEY
from skysweep.geo.earth import Position, offset_to_position

HOME = Position(46.5, -121.25)
START = datetime(2024, 3, 17, 9, 30, tzinfo=UTC)


def flown(time_s):
    """A spiral climb from HOME, which never repeats itself: position, height and camera yaw."""
    radius_m, turn = 0.8 * time_s, time_s / 15
    position = offset_to_position(HOME, radius_m * math.sin(turn), radius_m * math.cos(turn))
    return position, 0.3 * time_s, (math.degrees(turn) * 3) % 360


def srt(bodies, step_s=1.0):
    def code(time_s):
        seconds, milliseconds = divmod(round(time_s * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},{milliseconds:03}"

    return "".join(
        f"{n + 1}\n{code(n * step_s)} --> {code((n + 1) * step_s)}\n{body}\n\n"
        for n, body in enumerate(bodies)
    )


def named_cue(position, height_m, clock=None, extra=""):
    return (
        f'<font size="28">FrameCnt: 1, DiffTime: 33ms\n{clock.strftime("%F %T.%f")[:-3] if clock else ""}\n'
        f"[focal_len: 24.00] [latitude: {position[0]:.6f}] [longitude: {position[1]:.6f}] "
        f"[rel_alt: {height_m:.3f} abs_alt: {height_m + 500:.3f}] {extra}</font>"
    )


def airdata_rows(seconds=120, recordings=((30, 50),), path=flown, rate=10):
    yield [
        *("time(millisecond)", "datetime(utc)", "latitude", "longitude", "height_above_takeoff(feet)"),
        *("height_sonar(feet)", "distance(feet)", " compass_heading(degrees)", "isVideo"),
        *("gimbal_heading(degrees)", "gimbal_pitch(degrees)", "message"),
    ]
    for tick in range(seconds * rate):
        time_s = tick / rate
        position, height_m, yaw_deg = path(time_s)
        yield [
            *(f"{time_s * 1000:.0f}", (START + timedelta(seconds=time_s)).strftime("%F %T")),
            *(f"{position[0]:.9f}", f"{position[1]:.9f}", f"{height_m / 0.3048:.4f}", "Not in this plan"),
            *(f"{height_m / 0.3 * 0.8 / 0.3048:.4f}", " 10.5"),
            *(
                str(int(any(start <= time_s <= end for start, end in recordings))),
                f"{yaw_deg:.1f}",
                "-60.0",
                "",
            ),
        ]


def airdata(**options):
    return "".join(",".join(row) + "\n" for row in airdata_rows(**options))


def klv_packet(items):
    body = b"".join(bytes([tag, len(value)]) + value for tag, value in items.items()) + b"\x01\x02"
    packet = KEY + b"\x82" + (len(body) + 2).to_bytes(2) + body
    total = sum(byte << (8 * ((index + 1) % 2)) for index, byte in enumerate(packet))
    return packet + (total & 0xFFFF).to_bytes(2)


def klv_items(time_s=0.0, position=HOME, aircraft=(90, 0, 0), sensor=(30, -45, 0)):
    def signed(value, limit, size):
        return round(value / limit * (2 ** (8 * size - 1) - 1)).to_bytes(size, signed=True)

    def unsigned(value, low, high, size):
        return round((value - low) / (high - low) * (2 ** (8 * size) - 1)).to_bytes(size)

    return {
        2: round((START.timestamp() + time_s) * 1e6).to_bytes(8),
        5: unsigned(aircraft[0] % 360, 0, 360, 2),
        6: signed(aircraft[1], 20, 2),
        7: signed(aircraft[2], 50, 2),
        13: signed(position[0], 90, 4),
        14: signed(position[1], 180, 4),
        15: unsigned(1500, -900, 19_000, 2),
        16: unsigned(60, 0, 180, 2),
        18: unsigned(sensor[0] % 360, 0, 360, 4),
        19: signed(sensor[1], 180, 4),
        20: unsigned(sensor[2] % 360, 0, 360, 4),
        25: unsigned(1400, -900, 19_000, 2),
    }


def mav(name, *, system=1, component=1, version=2, signed=False, **fields):
    """One frame, packed by pymavlink; fields that are not given are zero."""
    kind = getattr(dialect, f"MAVLink_{name}_message")
    sizes = dict(zip(kind.ordered_fieldnames, kind.array_lengths, strict=True))
    zeros = {
        name: b"" if of == "char" else [0] * sizes[name] if sizes[name] else 0
        for name, of in zip(kind.fieldnames, kind.fieldtypes, strict=True)
    }
    link = dialect.MAVLink(None, system, component)
    link.signing.secret_key, link.signing.sign_outgoing = bytes(32), signed
    return bytes(kind(**zeros | fields).pack(link, force_mavlink1=version == 1))


def mav_position(position=HOME, height_m=40.0, **options):
    fields = {"lat": round(position[0] * 1e7), "lon": round(position[1] * 1e7), "hdg": 9000}
    heights = {"alt": round((height_m + 500) * 1e3), "relative_alt": round(height_m * 1e3)}
    return mav("global_position_int", **fields | heights | options)


def tlog(seconds=60, **options):
    records = []
    for tick in range(seconds * 4):
        position, height_m, yaw_deg = flown(tick / 4)
        stamp = struct.pack(">Q", round((START.timestamp() + tick / 4) * 1e6))
        mount = mav("mount_orientation", pitch=-60, yaw_absolute=yaw_deg or 360, **options)
        frames = mav("heartbeat", version=1), mount, mav_position(position, height_m, **options)
        records += [stamp + frame for frame in frames]
    return b"".join(records)


def write_video(path, seconds=2, created=None, klv=None):
    """Five frames a second, from 10 s in a transport stream; `klv` gives the packet for a time."""
    with av.open(str(path), "w") as file:
        if created:
            file.metadata["creation_time"] = created.isoformat()
        video = file.add_stream("mpeg2video" if klv else "mpeg4", rate=5, width=32, height=32)
        data = klv and file.add_data_stream("klv")
        first = 50 if klv else 0
        for index in range(seconds * 5):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), index % 256, np.uint8))
            frame.pts = first + index
            file.mux(video.encode(frame))
            if klv:
                packet = av.Packet(klv(index / 5))
                packet.stream, packet.time_base = data, Fraction(1, 5)
                packet.pts = packet.dts = first + index
                file.mux(packet)
        file.mux(video.encode())
    return path


def embed_subtitles(path, bodies):
    """An MP4 with a cue a second in a timed-text track, as DJI aircraft write it."""
    with av.open(str(path), "w") as file:
        video = file.add_stream("mpeg4", rate=1, width=32, height=32)
        text = file.add_stream("mov_text")
        text.codec_context.subtitle_header = b"[Script Info]\n[V4+ Styles]\n[Events]\n"
        text.time_base = Fraction(1, 1000)
        for index, body in enumerate(bodies):
            file.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
            packet = av.Packet(len(body.encode()).to_bytes(2) + body.encode())
            packet.stream, packet.time_base, packet.duration = text, Fraction(1), 1
            packet.pts = packet.dts = index
            file.mux(packet)
        file.mux(video.encode())
    return path


def write_photo(path, xmp="", size=(400, 300), make="DJI", tags=None, orientation=1):
    """At 46.5 N, 121.25 W and 700 m; `xmp` is the rest of an rdf:Description from its attributes on."""
    exif = Image.Exif()
    exif.update({Base.Make: make, Base.Model: "Test", Base.Orientation: orientation})
    exif[IFD.Exif] = {Base.FocalLengthIn35mmFilm: 24, Base.DateTimeOriginal: "2024:03:17 09:30:00"} | (
        tags or {}
    )
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: (46.0, 30.0, 0.0),
        GPS.GPSLongitudeRef: "W",
        GPS.GPSLongitude: (121.0, 15.0, 0.0),
        GPS.GPSAltitude: 700.0,
    }
    body = xmp if ">" in xmp else f"{xmp}>"
    packet = f"<x:xmpmeta><rdf:RDF><rdf:Description {body}</rdf:Description></rdf:RDF></x:xmpmeta>".encode()
    if path.suffix == ".tif":
        exif[Base.XMLPacket] = packet
    Image.new("RGB", size).save(path, exif=exif.tobytes(), xmp=packet)
    return path
