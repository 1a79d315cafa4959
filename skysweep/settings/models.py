from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from skysweep.settings.pem import Certificate, PrivateKey
from skysweep.settings.section import Section
from skysweep.vision.types import Enhancement, Precision


class ModelSettings(Section):
    backend: Literal["local", "triton"] = "local"
    """Where the models run; set by the profile."""
    triton_address: str | None = None
    """Your servers' gRPC ports, as `host:port,host:port`. Unset, a local one is started."""
    triton_tls: bool | None = None
    """Unset, TLS is used if an authority or a certificate is given."""
    triton_ca: Certificate | None = None
    """The authority that signed the servers' certificates. Unset, the public ones."""
    triton_certificate: Certificate | None = None
    """Skysweep's own, for servers that demand one."""
    triton_key: PrivateKey | None = None
    """That certificate's key."""
    triton_timeout_s: float = Field(20, gt=0, le=600)
    """How long a server may take over a frame before the next is tried."""
    triton_nodes: bool = False
    """Set by `up` on a cluster: nodes that offer to run Triton do, and are preferred."""
    folder: Path | None = None
    """Exported models that replace the shipped ones of the same name."""
    enhancement: Enhancement | None = None
    """`none`, `stretch`, `routed` or `unified`. Unset, the detector's own choice."""
    edge_filter: bool | None = None
    """Sharpen before detecting. Unset, the detector's own choice."""
    precision: Precision = "auto"
    """`auto` computes in 16 bits where the processor is faster so; `full` always in 32."""

    @model_validator(mode="after")
    def _whole_identity(self) -> Self:
        if (self.triton_certificate is None) != (self.triton_key is None):
            raise ValueError("triton_certificate and triton_key go together")
        return self
