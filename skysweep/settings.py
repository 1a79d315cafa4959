"""Settings, from lowest rank to highest: the profile, a YAML file, the environment, the command line."""

import os
import re
from importlib.resources import files
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any, Literal

import platformdirs
import yaml
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from skysweep.errors import InputError
from skysweep.vision.types import Enhancement

_PREFIX = "SKYSWEEP_"


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class LogSettings(_Section):
    backend: Literal["redis", "kafka"] = "redis"
    """What holds the packet log; set by the profile."""
    kafka_address: str | None = None
    """Your brokers, as `host:port,host:port`. Unset, a local one is started."""
    kafka_topic: str = Field("skysweep.packets", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    """The topic, created if it is missing."""
    retention_hours: float = Field(72, gt=0)
    """How long video stays in the log."""


class ModelSettings(_Section):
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


class SearchSettings(_Section):
    look_interval_s: float = Field(1.0, ge=0.01, le=10)
    """The usual time between analysed frames; a fast or turning camera gets more."""
    min_score: float = Field(0.1, ge=0, lt=1)
    """A box needs this score to count as a sighting at all."""
    alert_confidence: float = Field(0.7, gt=0, lt=1)
    """The confidence at which an incident becomes an alert."""
    gps_error_m: float = Field(2.1, gt=0, le=50)
    """The standard deviation of a drone's position, on each axis."""
    compass_error_deg: float = Field(2.0, ge=0, le=45)
    """The standard deviation of the camera's heading."""


class TerrainSettings(_Section):
    files: list[Path] = []
    """GeoTIFF or SRTM `.hgt` files, or folders of them. Where they overlap, the finest is used."""
    datum: Literal["sea_level", "ellipsoid"] = "sea_level"
    """What their heights are measured from."""
    geoid_m: float | None = Field(None, ge=-110, le=90)
    """The height of sea level above the ellipsoid here, for telemetry in the other datum."""


class SourceSettings(_Section):
    address: IPv4Address = IPv4Address("127.0.0.1")
    """This machine's address on the drones' network: RTMP, SRT, MQTT, UDP and the DJI page listen there."""
    rtmp_port: int = Field(1935, ge=1, le=65535)
    """For video pushed by RTMP."""
    srt_port: int = Field(8890, ge=1, le=65535)
    """For video pushed by SRT."""
    mqtt_port: int = Field(1883, ge=1, le=65535)
    """For DJI's Cloud API."""
    pilot_port: int = Field(8081, ge=1, le=65535)
    """Of the page that DJI Pilot 2 opens."""
    spool_mb: float = Field(2048, ge=1)
    """How much of one drone's video waits on disk while the log is out of reach."""
    dji_app_id: int | None = None
    """Of your Cloud API app at DJI's developer site, like the next two. Pilot 2 demands all three."""
    dji_app_key: SecretStr | None = None
    """The app's key."""
    dji_licence: SecretStr | None = None
    """The app's basic licence."""

    @field_validator("address")
    @classmethod
    def _one_interface(cls, address: IPv4Address) -> IPv4Address:
        if address.is_unspecified or address.is_multicast:
            raise ValueError("must be one address of this machine, since controllers are told to use it")
        return address


class RaySettings(_Section):
    address: str | None = None
    """Your cluster, as `ray.init` takes it. Unset, a local one is started."""
    ingest_actors: int = Field(default_factory=lambda: min(available_cores(), 8), ge=1, le=32)
    """By default one a core, up to 8."""
    application: str = "skysweep.actors.cluster:run"
    """The import path of what puts the actors and the API on Ray."""


class Settings(BaseSettings):
    """Use `load_settings` to read them."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_nested_delimiter="__", frozen=True, use_attribute_docstrings=True
    )

    profile: Literal["embedded", "fleet"] = "embedded"
    """`embedded` or `fleet`."""
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("skysweep"))
    """Holds one operation: incidents, video, logs and the token."""
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("skysweep"))
    """Holds the programs that Skysweep fetches."""
    port: int = Field(8080, ge=1, le=65535)
    """Of the map and API, on 127.0.0.1."""
    token: SecretStr | None = None
    """For the map and API. Unset, one is made and kept in the data folder."""
    redis_url: SecretStr | None = None
    """Your server, as `redis://:password@host:port/0`. Unset, a local one is started."""
    log: LogSettings = LogSettings()
    models: ModelSettings = ModelSettings()
    search: SearchSettings = SearchSettings()
    terrain: TerrainSettings = TerrainSettings()
    sources: SourceSettings = SourceSettings()
    ray: RaySettings = RaySettings()

    def with_local_models(self) -> "Settings":
        """The same, but running the models in this process."""
        return self.model_copy(update={"models": self.models.model_copy(update={"backend": "local"})})

    def in_scratch_folder(self, folder: Path) -> "Settings":
        """The same, but storing nothing on the user's own servers or in their operation."""
        log, ray = (
            self.log.model_copy(update={"kafka_address": None}),
            self.ray.model_copy(update={"address": None}),
        )
        return self.model_copy(update={"data_dir": folder, "redis_url": None, "log": log, "ray": ray})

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


def load_settings(config: Path | None = None, **options: object) -> Settings:
    """Read the settings; `options` that are not None come from the command line."""
    for name in os.environ:
        key = name.upper().removeprefix(_PREFIX).split("__")[0].lower()
        if name.upper().startswith(_PREFIX) and key not in Settings.model_fields:
            raise InputError(f"unknown setting {name} in the environment")
    try:
        environment = EnvSettingsSource(Settings)()
    except SettingsError as error:
        raise InputError(f"a {_PREFIX} variable cannot be read: {error}") from error
    given = {name: value for name, value in options.items() if value is not None}
    chosen = _overlay(_overlay(_read_yaml(config) if config else {}, environment), given)
    profile = "fleet" if chosen.get("profile") == "fleet" else "embedded"
    defaults = yaml.safe_load((files("skysweep.configs") / f"{profile}.yaml").read_bytes())
    try:
        return Settings(**_overlay(defaults, chosen))
    except ValidationError as error:
        raise InputError("; ".join(map(_describe, error.errors()))) from None  # The cause may quote a secret.


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    return (
        f"unknown setting {key}"
        if problem["type"] == "extra_forbidden"
        else f"setting {key}: {problem['msg']}"
    )


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{path}: not YAML text in UTF-8") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: expected lines of the form `name: value`")
    for key in content or {}:
        if key not in Settings.model_fields:
            raise InputError(f"{path}: unknown setting {key}")
    return content or {}


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        if value is None and isinstance(getattr(Settings.model_fields.get(key), "default", None), _Section):
            continue  # A section whose lines are all commented out.
        both_sections = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = _overlay(under[key], value) if both_sections else value
    return merged
