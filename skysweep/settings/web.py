from ipaddress import IPv4Address
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from skysweep.settings.section import Section


class WebSettings(Section):
    lan: bool = False
    """Serve the map and API to other machines too, over TLS."""
    address: IPv4Address | None = None
    """Where that listens; 0.0.0.0 is every interface, and needs `url`. Unset, it is `sources.address`."""
    port: int = Field(8443, ge=1, le=65535)
    """For TLS."""
    url: str | None = Field(None, pattern=r"^https://[A-Za-z0-9.-]{1,253}(:\d{1,5})?$")
    """What links start with, such as `https://search.example.org:8443`. Unset, the address and port."""
    certificate: Path | None = None
    """Your certificate and its chain, as PEM. Unset, one is made and kept in the data folder."""
    key: Path | None = None
    """Its private key, as PEM with no passphrase, unless the same file holds it."""

    @field_validator("certificate", "key")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("a key needs a certificate")
        if self.address and self.address.is_unspecified and not self.url:
            raise ValueError("the address 0.0.0.0 needs a url, for links")
        return self
