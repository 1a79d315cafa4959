"""Who changed an incident, and what it takes to undo that."""

import json
from typing import Any, NotRequired

import msgspec
from typing_extensions import TypedDict

from skysweep.search.incidents.feature import IsoTime, JsonObject
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.verdict import Reason, Review
from skysweep.search.store import keys

UNDO_DEPTH = 50

_From = TypedDict("_From", {"from": NotRequired[int | None]})


class HistoryEntry(JsonObject, _From):
    by: str
    at: IsoTime
    action: str
    reason: NotRequired[Reason | None]
    team: NotRequired[str | None]
    text: NotRequired[str | None]
    latitude: NotRequired[float | None]
    longitude: NotRequired[float | None]
    error_m: NotRequired[float | None]
    into: NotRequired[int | None]
    runs: NotRequired[list[str] | None]
    undid: NotRequired[str | None]


class Step(msgspec.Struct):
    """An edit that can be undone."""

    action: str
    before: Review
    merged: Incident | None = None
    """The incident that was merged in, less its runs."""
    runs: list[str] = []
    """The keys of those runs."""
    split: int | None = None
    """The incident that was split off."""
    judged: list[str] | None = None
    """The keys of the incident's own runs, if the merge reopened it."""


def history(redis: Any, incident: int) -> list[HistoryEntry]:
    """Its edits, oldest first: `by`, `at`, `action`, and the action's own fields."""
    return [json.loads(entry) for entry in redis.lrange(keys.history(incident), 0, -1)]


def describe(entry: dict[str, Any]) -> str:
    """For a colleague whose own edit came too late."""
    detail = next((f" ({entry[name]})" for name in ("reason", "team", "undid") if name in entry), "")
    return f"{entry['action']}{detail} by {entry['by']} at {entry['at'][11:19]} UTC"
