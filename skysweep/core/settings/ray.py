from pathlib import Path

from pydantic import Field

from skysweep.core.settings.section import Section, available_cores


class RaySettings(Section):
    address: str | None = Field(None, pattern=r"^(auto|[A-Za-z0-9.-]+:\d{1,5})$")
    """The head on this machine, as `host:port`, or `auto` to find it. Unset, a local Ray is started."""
    token_file: Path = Path("~/.ray/auth_token")
    """The cluster's secret, the same on every node. `ray up` puts it here."""
    tls: bool = True
    """Turn it off only for a cluster that `skysweep node` did not start."""
    ingest_actors: int = Field(default_factory=lambda: min(available_cores(), 8), ge=1, le=32)
    """The fewest to keep: by default one a core, up to 8."""
    max_ingest_actors: int = Field(32, ge=1, le=32)
    """The most that load may call for. Each takes one of a node's cores."""
    ingest_actors_per_triton: int = Field(8, ge=1)
    """A cluster is asked for one Triton node for every so many ingest actors."""
    application: str = "skysweep.actors.cluster:run"
    """The import path of what puts the actors and the API on Ray."""
