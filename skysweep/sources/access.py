"""What a pilot types into a controller to reach a registered drone's inputs. Each holds the drone's key."""

from skysweep.core.settings.sources import SourceSettings
from skysweep.sources.registry import DJI, PUSH, Source


def push_path(source: Source) -> str:
    """Two parts, for controllers that ask for an address and a stream key apart."""
    return f"live/{source.key}"


def access_addresses(source: Source, settings: SourceSettings) -> dict[str, str]:
    """Those of `rtmp`, `srt` and `dji_pilot` that the drone has."""
    addresses = {}
    if source.video == PUSH:
        addresses["rtmp"] = f"rtmp://{settings.address}:{settings.rtmp_port}/{push_path(source)}"
        addresses["srt"] = (
            f"srt://{settings.address}:{settings.srt_port}?streamid=publish:{push_path(source)}"
        )
    if source.telemetry == DJI:
        addresses["dji_pilot"] = f"http://{settings.address}:{settings.pilot_port}/{source.key}"
    return addresses
