"""What a pilot types into a controller to reach a registered drone's inputs. Each holds the drone's key."""

from skysweep.core.settings.sources import SourceSettings
from skysweep.sources.registry import DJI, PUSH, Source


def push_path(source: Source) -> str:
    """The path has two parts, because some controllers ask for an address and a stream key separately."""
    return f"live/{source.key}"


def access_addresses(source: Source, settings: SourceSettings) -> dict[str, str]:
    """The drone's addresses, under the keys `rtmp`, `srt` and `dji_pilot`."""
    addresses, host = {}, settings.address
    if source.video == PUSH:
        addresses["rtmp"] = f"rtmp://{host}:{settings.rtmp_port}/{push_path(source)}"
        addresses["srt"] = f"srt://{host}:{settings.srt_port}?streamid=publish:{push_path(source)}"
    if source.telemetry == DJI:
        addresses["dji_pilot"] = f"http://{host}:{settings.pilot_port}/{source.key}"
    return addresses
