"""Who changed an incident, and what it takes to undo that."""

import json
from typing import Any

import msgspec

from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.verdict import Review
from skysweep.search.store import keys

UNDO_DEPTH = 50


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


def history(redis: Any, incident: int) -> list[dict[str, Any]]:
    """Its edits, oldest first: `by`, `at`, `action`, and the action's own fields."""
    return [json.loads(entry) for entry in redis.lrange(keys.history(incident), 0, -1)]


def last_standing(entries: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The newest entry of a history that has not been undone."""
    undone = 0
    for entry in entries[::-1]:
        undone += 1 if entry["action"] == "undo" else -1
        if undone < 0:
            return entry
    return None


def describe(entry: dict[str, Any]) -> str:
    """For a colleague whose own edit came too late."""
    detail = next((f" ({entry[name]})" for name in ("reason", "team", "undid") if name in entry), "")
    return f"{entry['action']}{detail} by {entry['by']} at {entry['at'][11:19]} UTC"
