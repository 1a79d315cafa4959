"""The links of a live drone: its video, and its MAVLink."""

import socket
import time
from contextlib import ExitStack, closing
from ipaddress import IPv4Address

from skysweep.core.errors import ServiceError
from skysweep.footage.telemetry.mavlink import MavlinkDecoder
from skysweep.footage.transport.messages import PoseReport
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Pose
from skysweep.sources.addresses import Address
from skysweep.sources.connection import SILENCE, TIMEOUT_S, Connection
from skysweep.sources.link import Link
from skysweep.sources.outbox import Outbox
from skysweep.sources.recorder import record
from skysweep.sources.udp import MAX_DATAGRAM_BYTES, UdpReader, listen

_REPORT_EVERY_S = 0.2
_BEHIND_RELAY = {"push": "no video is being pushed", "srt": "no answer, or a wrong stream id or passphrase"}


def video_link(outbox: Outbox, address: Address, source: str, optics: Optics, interface: IPv4Address) -> Link:
    """`source` is the name that people see, since `address` may be our own relay's."""

    address = address.listening_on(interface)

    def receive(link: Link) -> None:
        with ExitStack() as exits:
            udp = None
            if address.scheme == "udp":
                udp = UdpReader(listen(address, interface), link.stopping, TIMEOUT_S)
                exits.callback(udp.close)
                while not udp.wait():
                    if link.stopping.is_set():
                        return
                    link.fail(SILENCE)
            try:
                connection = exits.enter_context(closing(Connection(address, udp)))
            # The relay's refusal would not tell the user what is wrong with the source.
            except ServiceError as error:
                raise ServiceError(_BEHIND_RELAY.get(source.partition(":")[0], str(error))) from None
            link.report("connected, and waiting for a keyframe")
            for chunk in record(connection.read(link.stopping), outbox.drone, source, optics):
                outbox.put(chunk)
                link.report(None)
        if not link.stopping.is_set():
            raise ServiceError(connection.ended_by)

    return Link(f"drone {outbox.drone}, video from {source}", receive)


def mavlink_link(outbox: Outbox, address: Address, interface: IPv4Address) -> Link:
    """Only listens: nothing is ever sent to an aircraft."""
    address = address.listening_on(interface)

    def receive(link: Link) -> None:
        is_udp, place = address.scheme == "udp", (address.host, address.port)
        with listen(address, interface) if is_udp else socket.create_connection(place, TIMEOUT_S) as channel:
            link.report("no position has come yet")
            _read_mavlink(channel, link, outbox)

    return Link(f"drone {outbox.drone}, MAVLink from {address}", receive)


def _read_mavlink(channel: socket.socket, link: Link, outbox: Outbox) -> None:
    channel.settimeout(_REPORT_EVERY_S)
    decoder = MavlinkDecoder()
    poses: list[Pose] = []
    heard_at = reported_at = time.monotonic()
    while not link.stopping.is_set():
        try:
            data = channel.recv(MAX_DATAGRAM_BYTES)
        except TimeoutError:
            data = None
        now = time.monotonic()
        if data:
            heard_at = now
            poses += decoder.feed(data, time.time())
        closed = data == b"" and channel.type == socket.SOCK_STREAM
        if poses and (closed or now - reported_at >= _REPORT_EVERY_S):
            outbox.put(PoseReport(drone=outbox.drone, poses=poses))
            poses, reported_at = [], now
            link.report(None)
        if closed:
            raise ServiceError("the connection was closed")
        if now - heard_at > TIMEOUT_S and channel.type == socket.SOCK_STREAM:
            raise ServiceError(SILENCE)
        if now - reported_at > TIMEOUT_S:
            link.report("nothing is coming" if now - heard_at > TIMEOUT_S else "data comes, but no position")
