from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from skysweep.core.settings.pem import Certificate, PrivateKey
from skysweep.core.settings.section import Section
from skysweep.core.types import Enhancement, Precision

FETCHED_OPINION = Path("models/second-opinion")
"""Where in the cache `skysweep fetch` puts the default second opinion."""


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
    second_opinion: Literal["auto", "off"] | Path = Field("auto", union_mode="left_to_right")
    """A heavy model's folder, `off`, or `auto`: the default one, once `skysweep fetch` has fetched it."""
    actions: bool = True
    """Tell postures and waving from candidates' pictures."""
    examining_share: float = Field(0.04, gt=0, le=1)
    """The most of the machine's time that second opinions and actions take in `up`, and at most one core."""

    @field_validator("second_opinion", mode="before")
    @classmethod
    def _as_written(cls, value: object) -> object:
        """YAML reads a bare `off` as false."""
        return "off" if value is False else value

    def opinion_folder(self, cache_dir: Path) -> Path | None:
        """The model that gives second opinions, if any does."""
        if isinstance(self.second_opinion, Path):
            return self.second_opinion.expanduser().absolute()
        # It is known to help only behind the shipped detector, and yours may not even look for people.
        shipped = not (self.folder and (self.folder / "detector.json").is_file())
        fetched = (cache_dir / FETCHED_OPINION / "opinion.onnx").is_file()
        return cache_dir / FETCHED_OPINION if self.second_opinion == "auto" and shipped and fetched else None

    @model_validator(mode="after")
    def _whole_identity(self) -> Self:
        if (self.triton_certificate is None) != (self.triton_key is None):
            raise ValueError("triton_certificate and triton_key go together")
        return self
