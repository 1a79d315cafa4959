from ipaddress import IPv4Address
from typing import Self

from pydantic import Field, model_validator

from skysweep.core.settings.pem import Certificate, PrivateKey
from skysweep.core.settings.section import Section


class WebSettings(Section):
    lan: bool = False
    """Serve the map and API to other machines too, over TLS."""
    address: IPv4Address | None = None
    """Where that listens; 0.0.0.0 is every interface, and needs `url`. Unset, it is `sources.address`."""
    port: int = Field(8443, ge=1, le=65535)
    """For TLS."""
    url: str | None = Field(None, pattern=r"^https://[A-Za-z0-9.-]{1,253}(:\d{1,5})?$")
    """What links start with, such as `https://search.example.org:8443`. Unset, the address and port."""
    certificate: Certificate | None = None
    """Your certificate and its chain, as a PEM file or text. Unset, one is made and kept."""
    key: PrivateKey | None = None
    """Its private key, likewise, with no passphrase."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.key is None) != (self.certificate is None):
            raise ValueError("certificate and key go together")
        if self.address and self.address.is_unspecified and not self.url:
            raise ValueError("the address 0.0.0.0 needs a url, for links")
        return self
