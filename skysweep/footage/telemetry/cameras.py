"""The table of common drones' cameras, configs/cameras.yaml, and an operator's choice of optics."""

import re
from functools import cache
from importlib.resources import files

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from skysweep.core.errors import InputError
from skysweep.geo.optics import Optics


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    focal_35mm: float
    thermal_focal_35mm: float | None = None
    also: list[str] = []
    dji_payload: int | None = None


def _key(name: str) -> str:
    return re.sub(r"^(dji|autel|parrot|skydio)?(zenmuse)?", "", re.sub(r"[\W_]", "", name.casefold()))


@cache
def _table() -> dict[str, _Entry]:
    entries = yaml.safe_load((files("skysweep.configs") / "cameras.yaml").read_bytes())
    return {name: _Entry(**fields) for name, fields in entries.items()}


@cache
def _by_key() -> dict[str, Optics]:
    found = {}
    for name, entry in _table().items():
        for alias in (name, *entry.also):
            found[_key(alias)] = Optics(focal_35mm=entry.focal_35mm)
            if entry.thermal_focal_35mm:
                found[_key(f"{alias} thermal")] = Optics(focal_35mm=entry.thermal_focal_35mm)
    return found


def known_optics(name: str) -> Optics | None:
    """The main camera of the named drone, or its thermal camera if the name ends in ` thermal`."""
    return _by_key().get(_key(name))


def find_optics(name: str) -> Optics:
    """As `known_optics`, but an unknown name is an error."""
    if (optics := known_optics(name)) is None:
        names = ", ".join(
            key + " [thermal]" * bool(each.thermal_focal_35mm) for key, each in _table().items()
        )
        raise InputError(f"unknown camera {name!r:.60}; give its focal length, or one of: {names}")
    return optics


def choose_optics(
    camera: str | None, focal_35mm: float | None, mount_pitch_deg: float | None
) -> Optics | None:
    """The figures override the named camera's. None where nothing is given."""
    figures = {"focal_35mm": focal_35mm, "mount_pitch_deg": mount_pitch_deg}
    given = {name: value for name, value in figures.items() if value is not None}
    if camera is None and not given:
        return None
    named = Optics() if camera is None else find_optics(camera)
    try:
        return Optics.model_validate({**named.model_dump(), **given})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}") from error


def dji_payload_name(payload_type: int) -> str | None:
    """The camera that the first number of a Cloud API payload index stands for."""
    return next((name for name, entry in _table().items() if entry.dji_payload == payload_type), None)
