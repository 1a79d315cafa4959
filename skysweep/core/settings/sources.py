from ipaddress import IPv4Address

from pydantic import Field, SecretStr, field_validator

from skysweep.core.settings.section import Section


class SourceSettings(Section):
    address: IPv4Address = IPv4Address("127.0.0.1")
    """This machine's address on the drones' network: RTMP, SRT, MQTT, UDP and the DJI page listen there."""
    rtmp_port: int = Field(1935, ge=1, le=65535)
    """For video pushed by RTMP."""
    srt_port: int = Field(8890, ge=1, le=65535)
    """For video pushed by SRT."""
    mqtt_port: int = Field(1883, ge=1, le=65535)
    """For DJI's Cloud API."""
    pilot_port: int = Field(8081, ge=1, le=65535)
    """Of the page that DJI Pilot 2 opens."""
    spool_mb: float = Field(2048, ge=1)
    """How much of one drone's video waits on disk while the log is out of reach."""
    dji_app_id: int | None = None
    """Of your Cloud API app at DJI's developer site, like the next two. Pilot 2 demands all three."""
    dji_app_key: SecretStr | None = None
    """The app's key."""
    dji_licence: SecretStr | None = None
    """The app's basic licence."""

    @field_validator("address")
    @classmethod
    def _one_interface(cls, address: IPv4Address) -> IPv4Address:
        if address.is_unspecified or address.is_multicast:
            raise ValueError("must be one address of this machine, since controllers are told to use it")
        return address
