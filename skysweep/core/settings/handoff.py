import base64
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FilePath, HttpUrl, SecretStr, field_validator, model_validator

from skysweep.core.settings.section import Section

_MIN_KEY_BYTES = 24


def _is_web_address(url: SecretStr) -> SecretStr:
    try:
        return SecretStr(str(HttpUrl(url.get_secret_value())))
    except ValueError:
        raise ValueError("expected an http:// or https:// address") from None


class Webhook(Section):
    url: Annotated[SecretStr, AfterValidator(_is_web_address)]
    """Where to POST. It counts as a secret, since many hold one."""
    secret: SecretStr
    """Signs each delivery: 24 bytes or more as base64, with or without `whsec_`."""
    ca_file: FilePath | None = None
    """PEM, for a receiver whose certificate this machine does not already trust."""

    @property
    def key(self) -> bytes:
        return base64.b64decode(self.secret.get_secret_value().removeprefix("whsec_"), validate=True)

    @model_validator(mode="after")
    def _hard_to_guess(self) -> "Webhook":
        with suppress(ValueError):
            if len(self.key) >= _MIN_KEY_BYTES:
                return self
        raise ValueError("the secret must be 24 bytes or more as base64: try `openssl rand -base64 32`")


class TakServer(Section):
    url: str
    """`tls://host:port`, `tcp://host:port` or `udp://host:port`."""
    certificate: FilePath | None = None
    """For TLS: Skysweep's own, as `.p12` or PEM."""
    key: FilePath | None = None
    """Its PEM key, if that is a file of its own."""
    password: SecretStr | None = None
    """Of the `.p12` or the key."""
    ca_file: FilePath | None = None
    """For TLS: the PEM certificate of the authority that signed the server's."""
    server_name: str | None = None
    """The name in the server's certificate, if that is not the host in `url`."""
    stale_s: int = Field(600, ge=3, le=86_400)
    """How long a marker lasts. It is sent again after a third of this."""

    @field_validator("url")
    @classmethod
    def _host_and_port(cls, url: str) -> str:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port and not (parts.username or parts.query or parts.path[1:])
        if parts.scheme not in ("tls", "tcp", "udp") or not is_plain:
            raise ValueError("expected tls://host:port, tcp://host:port or udp://host:port")
        return f"{parts.scheme}://{parts.netloc}"

    @model_validator(mode="after")
    def _certificates_go_with_tls(self) -> "TakServer":
        if self.url.startswith("tls"):
            if not (self.certificate and self.ca_file):
                raise ValueError("tls:// needs `certificate` and `ca_file`")
        elif self.certificate or self.ca_file:
            raise ValueError("certificates are given, but the url is not tls://")
        return self


class HandoffSettings(Section):
    tak: TakServer | None = None
    """Unset, nothing is sent."""
    webhooks: tuple[Webhook, ...] = Field((), max_length=16)
    """Each gets every change to a confirmed incident."""
    kept_footage_mb: float = Field(256, ge=0)
    """How much of Redis holds the frames and clips of alerts, for after the log has expired."""

    @field_validator("webhooks")
    @classmethod
    def _each_once(cls, webhooks: tuple[Webhook, ...]) -> tuple[Webhook, ...]:
        if len({each.url for each in webhooks}) < len(webhooks):
            raise ValueError("two have the same url")
        return webhooks
