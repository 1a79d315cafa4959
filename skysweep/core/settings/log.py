from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from skysweep.core.settings.pem import Certificate
from skysweep.core.settings.section import Section


class LogSettings(Section):
    backend: Literal["redis", "kafka"] = "redis"
    """What holds the packet log; set by the profile."""
    kafka_address: str | None = None
    """Your brokers, as `host:port,host:port`. Unset, a local one is started."""
    kafka_topic: str = Field("skysweep.packets", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    """The topic, created if it is missing."""
    kafka_user: str | None = None
    """For SASL, with the password."""
    kafka_password: SecretStr | None = None
    """For SASL."""
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """Of SASL."""
    kafka_tls: bool | None = None
    """Unset, TLS is used if a user or an authority is given."""
    kafka_ca: Certificate | None = None
    """The authority that signed the brokers' certificates. Unset, the system's."""
    retention_hours: float = Field(72, gt=0)
    """How long video stays in the log."""

    @model_validator(mode="after")
    def _whole_account(self) -> Self:
        if (self.kafka_user is None) != (self.kafka_password is None):
            raise ValueError("kafka_user and kafka_password go together")
        return self
