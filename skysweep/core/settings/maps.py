import re
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from skysweep.core.settings.section import Section

MAX_ZOOM = 24


class MapSettings(Section):
    files: list[Path] = Field(default_factory=list)
    """MBTiles or PMTiles files, raster or vector, or folders of them."""
    url: SecretStr | None = None
    """Raster tiles, as `https://host/{z}/{x}/{y}.png`. The server fetches them, so a key stays with it."""
    attribution: str = Field("", max_length=500)
    """The credit that the map shows for `url`, which needs one."""
    max_zoom: int = Field(19, ge=0, le=MAX_ZOOM)
    """The closest zoom that `url` has."""

    @field_validator("files")
    @classmethod
    def _absolute(cls, paths: list[Path]) -> list[Path]:
        return [path.expanduser().absolute() for path in paths]

    @field_validator("url")
    @classmethod
    def _is_template(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            text = url.get_secret_value()
            if not re.fullmatch(r"https?://[^/\s{}]+/\S+", text):
                raise ValueError("must look like https://host/{z}/{x}/{y}.png, with one host and no {s}")
            if sorted(re.findall(r"{.*?}", text.replace("{-y}", "{y}"))) != ["{x}", "{y}", "{z}"]:
                raise ValueError("must hold {z}, {x} and {y} or {-y}, and nothing else in braces")
        return url

    @model_validator(mode="after")
    def _is_credited(self) -> Self:
        if self.url is not None and not self.attribution.strip():
            raise ValueError("a tile URL needs maps.attribution, the credit that its provider asks for")
        return self
