"""The addresses of live sources. They hold credentials, so no message here quotes one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Address
from urllib.parse import parse_qsl, urlencode, urlsplit

from skysweep.core.errors import InputError

MAX_URL_LENGTH = 2048

_VIDEO_PORTS = {"rtsp": 554, "rtmp": 1935, "srt": None, "udp": None}
_MAVLINK_PORTS = {"udp": None, "tcp": None}
_SRT_OPTIONS = {"streamid": r".{1,512}", "passphrase": r"[ -~]{10,79}", "mode": r"caller"}


@dataclass(frozen=True)
class Address:
    """Printed, it shows only the protocol, host and port: cameras put keys in paths and queries too."""

    scheme: str
    host: str
    """Empty for a UDP port on the address in the settings."""
    port: int
    rest: str = field(default="", repr=False)
    """The path and query."""
    credentials: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self._place}"

    @property
    def url(self) -> str:
        """The whole address, credentials included."""
        return f"{self.scheme}://{self.credentials}{'@' if self.credentials else ''}{self._place}{self.rest}"

    @property
    def is_multicast(self) -> bool:
        return self.scheme == "udp" and bool(self.host) and IPv4Address(self.host).is_multicast

    def listening_on(self, interface: IPv4Address) -> "Address":
        """The address with `interface` as its host, if it has none."""
        return replace(self, host=self.host or str(interface))

    def require_within(self, interface: IPv4Address) -> None:
        """Refuse a UDP port that would open the server to a network which the settings do not name."""
        if self.scheme != "udp" or self.host in ("", str(interface)) or self.is_multicast:
            return
        if not IPv4Address(self.host).is_loopback:
            raise InputError(
                f"{self} is not where this server listens: write udp://:{self.port}, "
                f"which listens on the setting sources.address ({interface})"
            )

    @property
    def _place(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_url(text: str) -> bool:
    return "://" in text


def parse_video(text: str) -> Address:
    """An RTSP, RTMP, SRT or UDP address."""
    address = _parse(text, _VIDEO_PORTS, "video")
    return _checked_srt(address) if address.scheme == "srt" else address


def parse_mavlink(text: str) -> Address:
    """A UDP port to listen on, or a TCP port to connect to."""
    return _parse(text, _MAVLINK_PORTS, "MAVLink")


def _parse(text: str, default_ports: Mapping[str, int | None], what: str) -> Address:
    scheme, separator, _ = text.lower().partition("://")
    if not separator or scheme not in default_ports:
        raise InputError(f"a {what} address starts with one of {', '.join(f'{s}://' for s in default_ports)}")
    # FFmpeg takes what follows a space in an RTMP address for options.
    if len(text) > MAX_URL_LENGTH or not re.fullmatch(r"[!-~]+", text):
        raise InputError(
            f"a {what} address is up to {MAX_URL_LENGTH} ASCII characters with no space: "
            "percent-encode the others"
        )
    try:
        parts = urlsplit(text, allow_fragments=False)
        host, port = parts.hostname or "", default_ports[scheme] if parts.port is None else parts.port
    except ValueError:
        raise InputError(
            f"the {what} address has no valid host and port: percent-encode any / ? # [ ] in its password"
        ) from None
    rest = parts.path + (f"?{parts.query}" if parts.query else "")
    if scheme != "srt" and ("@" in rest or "#" in text):  # Part of a password could be shown as the host.
        raise InputError(f"percent-encode any / ? # in the {what} address's password, and any @ in its path")
    if not port:
        raise InputError(f"the {what} address needs a port from 1 to 65535")
    credentials = parts.netloc.rpartition("@")[0]
    if scheme in ("udp", "tcp") and (credentials or rest not in ("", "/")):
        raise InputError(f"write the {what} address as {scheme}://HOST:PORT, with no options")
    _check_host(scheme, host, what)
    return Address(scheme, host, port, rest, credentials)


def _check_host(scheme: str, host: str, what: str) -> None:
    if scheme == "udp":
        try:
            IPv4Address(host or 0)
        except ValueError:
            raise InputError(
                f"a UDP {what} address names where to listen: udp://:PORT, or an IPv4 address and port"
            ) from None
    elif not re.fullmatch(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]+", host):
        raise InputError(f"the {what} address has no valid host")


def _checked_srt(address: Address) -> Address:
    """Rebuilds the query, so that only known options reach the SRT client."""
    path, _, query = address.rest.partition("?")
    options = dict(parse_qsl(query.replace("+", "%2B")))
    known = all(re.fullmatch(_SRT_OPTIONS.get(name, "(?!)"), value) for name, value in options.items())
    if address.credentials or path not in ("", "/") or not known:
        raise InputError(
            "write an SRT address as srt://HOST:PORT?streamid=ID&passphrase=SECRET, both optional, with a "
            "passphrase of 10 to 79 characters; a source that calls in needs a drone with --video push"
        )
    options.pop("mode", None)
    return replace(address, rest=f"?{urlencode(options)}" if options else "")
