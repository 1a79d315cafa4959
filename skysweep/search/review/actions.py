"""The edits that a coordinator can ask for."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from skysweep.geo.earth import MAX_LATITUDE_DEG
from skysweep.search.incidents.verdict import Reason

MAX_ID = 10**10 - 1

Id = Annotated[int, Field(ge=1, le=MAX_ID)]
Latitude = Annotated[float, Field(ge=-MAX_LATITUDE_DEG, le=MAX_LATITUDE_DEG)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    request_id: str | None = Field(None, min_length=1, max_length=64)
    """Any unique text. The same request, sent again with it, is applied only once."""


class Placed(Request):
    latitude: Latitude
    longitude: Longitude
    error_m: float = Field(10.0, ge=0.1, le=10_000)


class NewIncident(Placed):
    note: Text | None = None


class Checked(Request):
    edit: int = Field(ge=0)
    """The incident's `edit` as you saw it. If that has changed, the request is refused."""


class SetStatus(Checked):
    action: Literal["confirm", "rescue", "reopen"]


class Dismiss(Checked):
    action: Literal["dismiss"]
    reason: Reason


class Assign(Checked):
    action: Literal["assign"]
    team: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


class AddNote(Request):
    action: Literal["note"]
    text: Text
    edit: int | None = None
    """Ignored, since a note never conflicts."""


class Move(Checked, Placed):
    action: Literal["move"]


class MergeInto(Checked):
    action: Literal["merge"]
    into: Id
    into_edit: int | None = None
    """The other incident's `edit` as you saw it."""
    close: bool = False
    """If only one of the two is dismissed or rescued, give both that verdict. Otherwise they stay open."""


class Split(Checked):
    action: Literal["split"]
    runs: list[Annotated[str, Field(max_length=300)]] = Field(min_length=1, max_length=100)
    """The keys of the runs that become a new incident."""


class Undo(Checked):
    action: Literal["undo"]


Action = SetStatus | Dismiss | Assign | AddNote | Move | MergeInto | Split | Undo
