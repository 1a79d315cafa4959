from typing import Literal

from pydantic import Field

from skysweep.settings.section import Section


class LogSettings(Section):
    backend: Literal["redis", "kafka"] = "redis"
    """What holds the packet log; set by the profile."""
    kafka_address: str | None = None
    """Your brokers, as `host:port,host:port`. Unset, a local one is started."""
    kafka_topic: str = Field("skysweep.packets", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    """The topic, created if it is missing."""
    retention_hours: float = Field(72, gt=0)
    """How long video stays in the log."""
