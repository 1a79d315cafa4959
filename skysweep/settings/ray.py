from pydantic import Field

from skysweep.settings.section import Section, available_cores


class RaySettings(Section):
    address: str | None = None
    """Your cluster, as `ray.init` takes it. Unset, a local one is started."""
    ingest_actors: int = Field(default_factory=lambda: min(available_cores(), 8), ge=1, le=32)
    """By default one a core, up to 8."""
    application: str = "skysweep.actors.cluster:run"
    """The import path of what puts the actors and the API on Ray."""
