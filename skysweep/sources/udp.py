"""UDP inputs. FFmpeg's own can be neither stopped while it waits nor left waiting without a time limit."""

import math
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from ipaddress import IPv4Address

from skysweep.sources.addresses import Address

MAX_DATAGRAM_BYTES = 2**16

_POLL_S = 0.2
_SOCKET_BUFFER_BYTES = 4 * 2**20
_MAX_WAITING_DATAGRAMS = 8192


def listen(address: Address, interface: IPv4Address) -> socket.socket:
    """A multicast group is joined on `interface`."""
    channel = socket.socket(type=socket.SOCK_DGRAM)
    try:
        with suppress(OSError):  # Linux gives what it can, and macOS refuses more than that.
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BUFFER_BYTES)
        if address.is_multicast:  # A ground station on this machine may be watching it too.
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            membership = IPv4Address(address.host).packed + interface.packed
            channel.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        channel.bind((address.host, address.port))
    except OSError:
        channel.close()
        raise
    return channel


class UdpReader:
    """Datagrams as a file for FFmpeg, which ends after `timeout_s` of silence or when `stop` is set.

    A thread empties the socket, whose buffer may hold less than one keyframe.
    """

    def __init__(self, channel: socket.socket, stop: threading.Event, timeout_s: float) -> None:
        self._channel, self._stop, self._timeout_s = channel, stop, timeout_s
        self._waiting: deque[bytes] = deque(maxlen=_MAX_WAITING_DATAGRAMS)
        self._rest = b""
        self._deadline = math.inf
        self._arrived, self._closed = threading.Event(), False
        channel.settimeout(_POLL_S)
        self._thread = threading.Thread(target=self._receive, daemon=True)
        self._thread.start()

    def wait(self) -> bool:
        """Waits for a datagram, and tells whether one came."""
        deadline = time.monotonic() + self._timeout_s
        while not self._waiting and not self._stop.is_set() and time.monotonic() < deadline:
            self._arrived.wait(_POLL_S)
            self._arrived.clear()
        return bool(self._waiting) and not self._stop.is_set()

    def end_after(self, seconds: float) -> None:
        """Ends the file unless called again in time, or FFmpeg would wait for ever for a frame."""
        self._deadline = time.monotonic() + seconds

    def read(self, size: int) -> bytes:
        if not self._rest and not self._closed:
            if self.wait() and time.monotonic() < self._deadline:
                self._rest = self._waiting.popleft()
            else:
                self._closed = True  # FFmpeg asks again after an end, and must not wait each time.
        data, self._rest = self._rest[:size], self._rest[size:]
        return data

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        self._channel.close()

    def _receive(self) -> None:
        while not self._closed:
            try:
                if datagram := self._channel.recv(MAX_DATAGRAM_BYTES):
                    self._waiting.append(datagram)
                    self._arrived.set()
            except TimeoutError:
                continue
