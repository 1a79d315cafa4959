"""A machine's credentials in a cluster.

All come from Ray's token, which `ray up` gives to every node. Whoever has it can run code on them all, so
nothing is gained by a second secret, and no key has to be handed out as nodes come and go. A machine
on its own is a cluster of one, with a token that is new at each start.
"""

import hmac
import secrets
import socket
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec

from skysweep.core.certificates import Identity, authority, issue
from skysweep.core.errors import InputError, ServiceError
from skysweep.core.files import write_private
from skysweep.core.process import LOOPBACK
from skysweep.core.settings.ray import RaySettings

_SHORTEST_TOKEN = 32


class TlsFiles(NamedTuple):
    authority: Path
    certificate: Path
    key: Path


@dataclass(frozen=True)
class Member:
    host: str
    """This machine's IP address, as the other nodes reach it."""
    token: str = field(repr=False)

    @classmethod
    def alone(cls) -> "Member":
        """A cluster of one. Its servers still need secrets, since other local users can reach loopback."""
        return cls(LOOPBACK, secrets.token_hex(32))

    @property
    def on_network(self) -> bool:
        return not ip_address(self.host).is_loopback

    @property
    def authority(self) -> Identity:
        scalar = int.from_bytes(self._derive("authority")[:31]) + 1  # 31 bytes stay below the curve's order.
        return authority(ec.derive_private_key(scalar, ec.SECP256R1()), "Skysweep cluster")

    def password(self, service: str) -> str:
        return self._derive(f"password of {service}").hex()

    def identity(self) -> Identity:
        return issue(self.authority, f"Skysweep node {self.host}", [self.host, LOOPBACK])

    def write_tls(self, folder: Path) -> TlsFiles:
        """Issue a new identity, and write it as the files that a server reads."""
        files, identity = TlsFiles(*(folder / f"{name}.pem" for name in TlsFiles._fields)), self.identity()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        texts = self.authority.certificate_pem, identity.certificate_pem, identity.key_pem
        for path, text in zip(files, texts, strict=True):
            write_private(path, text)
        return files

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self.token.encode(), f"skysweep 1: {purpose}".encode(), "sha256")


def read_token(ray: RaySettings, create: bool = False) -> str:
    """The cluster's secret."""
    path = ray.token_file.expanduser()
    if create and not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_private(path, secrets.token_hex(32))
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; copy the cluster's token there from its head") from error
    # Editors add a BOM or UTF-16's zeros, and neither is printable ASCII.
    token = bytes(byte for byte in raw if 32 < byte < 127).decode()
    if len(token) < _SHORTEST_TOKEN:
        raise InputError(f"{path}: the cluster's token needs {_SHORTEST_TOKEN} or more random characters")
    return token


def head_address_file(ray: RaySettings) -> Path:
    """Where a head leaves its address, for `ray.address: auto`."""
    return ray.token_file.expanduser().with_name("skysweep_head")


def head_address(ray: RaySettings) -> str:
    """`ray.address`, as `IP:port`."""
    address = ray.address or ""
    if address == "auto":
        if not head_address_file(ray).exists():
            raise ServiceError("no head runs on this machine: run `ray up` or `skysweep node head` first")
        address = head_address_file(ray).read_text()
    return resolved(address)


def resolved(address: str) -> str:
    """`host:port` as `IP:port`, since certificates name addresses."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"{address}: expected the head's address, as host:port")
    try:
        return f"{socket.gethostbyname(host)}:{port}"
    except (OSError, UnicodeError) as error:
        raise InputError(f"{address}: no such host") from error


def local_address_towards(address: str) -> str:
    """This machine's IP address on the way to `IP:port`. Nothing is sent."""
    host, _, port = address.rpartition(":")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((host, int(port)))
        except OSError as error:
            raise ServiceError(f"{address} cannot be reached: {error.strerror}") from error
        return str(probe.getsockname()[0])


def membership(ray: RaySettings) -> Member | None:
    """The credentials of the machine that runs `up`, or None if it starts a Ray of its own."""
    if ray.address is None:
        return None
    address = head_address(ray)
    member = Member(local_address_towards(address), read_token(ray))
    if member.on_network and not address.startswith(f"{member.host}:"):
        raise InputError(f"Ray's head at {address} is another machine: run `skysweep up` there")
    return member
