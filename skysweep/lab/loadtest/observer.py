"""Watches the operation as a map does: through the API and its event stream."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

import httpx

from skysweep.core.background import repeating
from skysweep.core.errors import ConflictError, ServiceError
from skysweep.lab.loadtest.scoring import Feature

_RETRY_S = 0.5


class DisplayedFrame(NamedTuple):
    """A frame that reached the map. `captured_at` is by the drone's clock, and `shown_at` by ours."""

    captured_at: float
    shown_at: float


def fetch(http: httpx.Client, route: str, **query: Any) -> Any:
    """The JSON of a route under /api/v1."""
    try:
        return http.get(f"/api/v1/{route}", params=query).raise_for_status().json()
    except httpx.HTTPStatusError as error:
        raise ServiceError(f"{http.base_url} answered {error.response.status_code} for {route}") from error
    except (httpx.HTTPError, ValueError) as error:
        raise ServiceError(f"Skysweep does not answer at {http.base_url}: {error}") from error


def all_incidents(http: httpx.Client) -> Iterator[Feature]:
    page = fetch(http, "incidents")
    yield from page["features"]
    while page.get("next"):
        page = fetch(http, "incidents", cursor=page["next"])
        yield from page["features"]


def require_no_search(http: httpx.Client) -> None:
    """Raise `ConflictError` unless all that the operation holds is simulated."""
    held = chain(fetch(http, "drones"), (each["properties"] for each in all_incidents(http)))
    if not all(each["simulated"] for each in held):
        raise ConflictError(
            f"the operation at {http.base_url} holds real incidents or drones, and a load test would put "
            "false people among them: start a new operation for it"
        )


class Observer:
    """A context manager. Like the map, it resumes a broken stream from the last event."""

    def __init__(self, http: httpx.Client) -> None:
        self.shown: dict[str, list[DisplayedFrame]] = defaultdict(list)
        self.deferred: dict[str, list[tuple[float, float]]] = defaultdict(list)
        """For each drone, when it was seen with video deferred, and how many seconds of it."""
        self.drones: dict[str, dict[str, Any]] = {}
        self._http, self._last_id = http, ""
        self._listening, self._stop, self._exits = threading.Event(), threading.Event(), ExitStack()

    def __enter__(self) -> "Observer":
        self._exits.enter_context(repeating("Following the events", self._keep_listening, self._stop))
        if not self._listening.wait(30):
            self._exits.close()
            raise ServiceError(f"the event stream at {self._http.base_url} does not answer")
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def has_finished(self, drone: str, last_started_at: float) -> bool:
        """Whether all of a drone's video is analysed, given when its last recording began by its clock."""
        state, shown = self.drones.get(drone), self.shown[drone]
        reached_last = bool(shown) and shown[-1].captured_at > last_started_at - 0.002  # Times come in ms.
        return state is not None and reached_last and state["state"] == "ended" and not state["deferred_s"]

    def _keep_listening(self) -> float:
        with suppress(httpx.HTTPError):
            self._listen()
        return _RETRY_S

    def _listen(self) -> None:
        headers = {"Last-Event-ID": self._last_id} if self._last_id else {}
        with self._http.stream("GET", "/api/v1/events", headers=headers) as reply:
            event: dict[str, str] = {}
            for line in reply.raise_for_status().iter_lines():
                if self._stop.is_set():
                    return
                name, _, value = line.partition(": ")
                event[name] = value
                if not line and "id" in event:
                    self._listening.set()
                    self._last_id = event["id"]
                    if event.get("event") == "drone":
                        self._note(json.loads(event["data"]), time.time())
                    event = {}

    def _note(self, drone: dict[str, Any], now: float) -> None:
        self.drones[drone["id"]] = drone
        if drone["deferred_s"]:
            self.deferred[drone["id"]].append((now, drone["deferred_s"]))
        if drone["last_frame"]:
            shown = self.shown[drone["id"]]
            captured_at = datetime.fromisoformat(drone["last_frame"]).timestamp()
            if not shown or captured_at > shown[-1].captured_at:
                shown.append(DisplayedFrame(captured_at, now))
