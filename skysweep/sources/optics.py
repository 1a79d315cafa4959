"""The optics that an operator names or gives."""

from pydantic import ValidationError

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.cameras import find_optics
from skysweep.geo.optics import Optics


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
