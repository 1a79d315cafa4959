"""Finds this machine's address on the local network, from its interfaces alone."""

import logging
import socket
from collections.abc import Mapping
from ipaddress import IPv4Address

import psutil

from skysweep.core.errors import InputError
from skysweep.core.files import write_private
from skysweep.core.settings import Settings

_VIRTUAL = ("docker", "br-", "virbr", "podman", "cni", "lxc", "lxd", "vmnet", "vboxnet")

logger = logging.getLogger(__name__)


def with_lan_address(settings: Settings) -> Settings:
    """If `web.lan` is set with no address, find one and use it for both the map and the drones."""
    if not settings.web.lan or settings.web.address or "address" in settings.sources.model_fields_set:
        return settings
    kept = settings.data_dir / "lan-address"
    last = kept.read_text().strip() if kept.exists() else None
    address = choose_address(_interfaces(), last)
    if last not in (None, str(address)):
        logger.warning("This machine was %s and is now %s: links to it have changed", last, address)
    write_private(kept, f"{address}\n")
    return settings.model_copy(update={"sources": settings.sources.model_copy(update={"address": address})})


def choose_address(interfaces: Mapping[IPv4Address, str], last: str | None) -> IPv4Address:
    """Choose the last one used, or the only private one. A guess could open the map to the wrong network."""
    local = [
        address
        for address, name in interfaces.items()
        if address.is_private and not address.is_loopback and not name.startswith(_VIRTUAL)
    ]
    if len(chosen := [address for address in local if str(address) == last] or local) == 1:
        return chosen[0]
    if not chosen:
        raise InputError("this machine is on no local network: join one, or give --lan-address")
    choices = ", ".join(f"{address} ({interfaces[address]})" for address in chosen)
    raise InputError(f"this machine is on several networks: choose with --lan-address among {choices}")


def _interfaces() -> dict[IPv4Address, str]:
    states = psutil.net_if_stats()
    return {
        IPv4Address(each.address): name
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == socket.AF_INET and name in states and states[name].isup
    }
