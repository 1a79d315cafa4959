"""The top-level keys, and the sections."""

import re
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from skysweep.core.settings.handoff import HandoffSettings
from skysweep.core.settings.ingest import IngestSettings
from skysweep.core.settings.log import LogSettings
from skysweep.core.settings.maps import MapSettings
from skysweep.core.settings.models import ModelSettings
from skysweep.core.settings.ray import RaySettings
from skysweep.core.settings.search import SearchSettings, TerrainSettings
from skysweep.core.settings.sources import SourceSettings
from skysweep.core.settings.web import WebSettings

PREFIX = "SKYSWEEP_"


class Settings(BaseSettings):
    """Use `load_settings` to read them."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", frozen=True, use_attribute_docstrings=True
    )

    profile: Literal["embedded", "fleet"] = "embedded"
    """`embedded` or `fleet`."""
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("skysweep"))
    """Holds the current operation, archives of earlier ones, video, logs and the token."""
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("skysweep"))
    """Holds the programs that Skysweep fetches."""
    port: int = Field(8080, ge=1, le=65535)
    """Of the map and API, on 127.0.0.1."""
    token: SecretStr | None = None
    """The first operator's, for the map and API. Unset, one is made and kept in the data folder."""
    redis_url: SecretStr | None = None
    """Your server, as `redis://:password@host:port/0`. Unset, a local one is started."""
    log: LogSettings = LogSettings()
    models: ModelSettings = ModelSettings()
    search: SearchSettings = SearchSettings()
    terrain: TerrainSettings = TerrainSettings()
    sources: SourceSettings = SourceSettings()
    ray: RaySettings = RaySettings()
    web: WebSettings = WebSettings()
    maps: MapSettings = MapSettings()
    handoff: HandoffSettings = HandoffSettings()
    ingest: IngestSettings = IngestSettings()

    def with_local_models(self) -> "Settings":
        """The same, but running the models in this process."""
        return self.model_copy(update={"models": self.models.model_copy(update={"backend": "local"})})

    def in_scratch_folder(self, folder: Path) -> "Settings":
        """The same, but sending nothing to the user's own servers, network or operation."""
        log = self.log.model_copy(update={"kafka_address": None})
        ray = self.ray.model_copy(update={"address": None})
        handoff = self.handoff.model_copy(update={"tak": None, "webhooks": ()})
        apart = {"redis_url": None, "log": log, "ray": ray, "handoff": handoff, "web": WebSettings()}
        return self.model_copy(update={"data_dir": folder, **apart})

    @field_validator("data_dir", "cache_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("token")
    @classmethod
    def _hard_to_guess(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{16,256}", token.get_secret_value()):
            raise ValueError("must be 16 to 256 letters, digits and . _ ~ -")
        return token
