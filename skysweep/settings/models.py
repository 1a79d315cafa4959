from pathlib import Path
from typing import Literal

from skysweep.settings.section import Section
from skysweep.vision.types import Enhancement


class ModelSettings(Section):
    backend: Literal["local", "triton"] = "local"
    """Where the models run; set by the profile."""
    triton_address: str | None = None
    """Your server's gRPC `host:port`. Unset, a local one is started."""
    folder: Path | None = None
    """Exported models that replace the shipped ones of the same name."""
    enhancement: Enhancement | None = None
    """`none`, `stretch`, `routed` or `unified`. Unset, the detector's own choice."""
    edge_filter: bool | None = None
    """Sharpen before detecting. Unset, the detector's own choice."""
