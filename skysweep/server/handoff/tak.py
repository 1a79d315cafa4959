"""Keeps a TAK server's markers equal to the confirmed incidents, by Cursor-on-Target."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator
from configparser import ConfigParser
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlparse

import pytak
from pytak.client_functions import get_ssl_ctx

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.settings.handoff import TakServer
from skysweep.search.geoxml import child
from skysweep.search.store.store import Store
from skysweep.server.handoff.notices import POLL_S, TIMEOUT_S, Delivery, DeliveryLog, Notice

_NEUTRAL_ON_GROUND = "a-n-G"
_DELETE = "t-x-d-d"
_REPEAT_RETRACTIONS_S = 6 * 3600
"""Nothing is acknowledged, and a team that was out of range must still lose the marker."""


def marker(notice: Notice, stale_s: int) -> bytes:
    """A neutral marker whose circular error is the incident's error radius."""
    words = {"confirmed": "Person", "assigned": "Person", "rescued": "RESCUED"}[notice.status]
    remarks = [
        "SIMULATED: nobody is there." if notice.simulated else "",
        f"Assigned to {notice.team}." if notice.status == "assigned" else f"{notice.status.capitalize()}.",
        f"Within {notice.error_m} m, nine times in ten.",
        f"Last seen {notice.last_seen[:16].replace('T', ' ')} UTC.",
    ]
    # pytak would cut a number to four places, which is 11 m, and add this machine's name.
    point = pytak.cot_point(ce=notice.error_m)
    point.attrib |= {"lat": f"{notice.latitude:.5f}", "lon": f"{notice.longitude:.5f}"}
    detail = pytak.cot_detail(flow_tag=False)
    child(detail, "contact", callsign=f"{'SIMULATED ' * notice.simulated}{words} {notice.id}")
    child(detail, "remarks", " ".join(filter(None, remarks)))
    event = pytak.cot_event(
        uid=notice.uid,
        cot_type=_NEUTRAL_ON_GROUND,
        how="h-e" if notice.by_hand else "m-f",
        stale=stale_s,
        point=point,
        detail=detail,
        opex="s" if notice.simulated else None,
    )
    return bytes(pytak.serialize_cot(event))


def deletion(uid: str, stale_s: int) -> bytes:
    """Takes the marker off every map that hears it."""
    detail = pytak.cot_detail(flow_tag=False)
    child(detail, "link", uid=uid, relation="none", type=_NEUTRAL_ON_GROUND)
    child(detail, "__forcedelete")
    event = pytak.cot_event(uid=f"{uid}-delete", cot_type=_DELETE, how="h-e", stale=stale_s, detail=detail)
    return bytes(pytak.serialize_cot(event))


class TakReceiver:
    """Sends each change at once, and everything on connecting and well before it goes stale."""

    def __init__(self, server: TakServer, store: Store) -> None:
        self._server, self._url = server, urlparse(server.url)
        self._deliveries = DeliveryLog(store, server.url)
        self._tls = _tls_context(server) if self._url.scheme == "tls" else None
        self.name = f"The TAK server at {server.url}"

    async def serve(self) -> AsyncIterator[None]:
        """Yields while the link holds, and raises when it fails."""
        async with asyncio.timeout(TIMEOUT_S):
            reader, writer = await self._connect()
        with closing(writer):
            refresh_at = 0.0
            while True:
                if refresh := time.monotonic() >= refresh_at:
                    refresh_at = time.monotonic() + self._server.stale_s / 3
                for delivery in await asyncio.to_thread(self._deliveries.update):
                    if refresh or not delivery.done:
                        await self._deliver(writer, delivery)
                await _listen(reader, writer)
                yield

    async def _connect(self) -> tuple[asyncio.StreamReader | None, Any]:
        if self._url.scheme == "udp":  # Unless it is write-only, pytak listens on the server's port.
            return None, (await pytak.create_udp_client(self._url._replace(scheme="udp+wo")))[1]
        name = self._server.server_name if self._tls else None
        reader, writer = await asyncio.open_connection(
            self._url.hostname, self._url.port, ssl=self._tls, server_hostname=name
        )
        # Linux would otherwise write into a dead link for a quarter of an hour, and say nothing.
        link = writer.get_extra_info("socket")
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, TIMEOUT_S * 1000)
        return reader, writer

    async def _deliver(self, writer: Any, delivery: Delivery) -> None:
        if delivery.notice and delivery.notice.latitude is not None:
            event = marker(delivery.notice, self._server.stale_s)
        else:  # An incident with no position may have had a marker before an undo.
            event = deletion(delivery.subject.uid, self._server.stale_s)
        async with asyncio.timeout(TIMEOUT_S):
            if isinstance(writer, asyncio.StreamWriter):
                writer.write(event)
                await writer.drain()
            else:
                await writer.send(event)
        if not delivery.done:
            delivery.done = True
            await asyncio.to_thread(self._deliveries.save, delivery)
        elif delivery.retraction and time.time() - delivery.at > _REPEAT_RETRACTIONS_S:
            await asyncio.to_thread(self._deliveries.forget, delivery)


async def _listen(reader: asyncio.StreamReader | None, writer: Any) -> None:
    """Wait a moment, and raise if the link has ended. A server drops a client that does not read."""
    if reader is None:
        await asyncio.sleep(POLL_S)
        _ = writer.exception  # Raises if a datagram was refused.
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(POLL_S):
            while await reader.read(2**16):
                await asyncio.sleep(0)  # `read` does not yield while there is more.
            raise ServiceError("it closed the connection")


def _tls_context(server: TakServer) -> Any:
    password = server.password.get_secret_value() if server.password else ""
    options = {"CERT": server.certificate, "KEY": server.key or server.certificate, "CAFILE": server.ca_file}
    parser = ConfigParser(interpolation=None)
    parser["tls"] = {
        **{f"PYTAK_TLS_CLIENT_{name}": str(path) for name, path in options.items()},
        "PYTAK_TLS_CLIENT_PASSWORD": password,  # With None, OpenSSL would ask at the terminal.
        "PYTAK_TLS_CLIENT_CIPHERS": "HIGH:!aNULL",
    }
    try:
        return get_ssl_ctx(parser["tls"])
    except (ValueError, TypeError, OSError) as error:
        raise InputError(
            f"setting handoff.tak: the certificate, its key and password, or ca_file cannot be used: {error}"
        ) from error
