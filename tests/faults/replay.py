"""Two drones fly the same people lap after lap, each lap on fresh ground, while a coordinator edits."""

import itertools
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from skysweep.core.running import find_operation
from skysweep.core.settings import load_settings
from skysweep.footage.transport.backends import open_log
from skysweep.lab.loadtest.judging import by_plot
from skysweep.lab.loadtest.laps import Plot
from skysweep.lab.loadtest.observer import Observer, all_incidents
from skysweep.sources.outbox import Outbox
from tests.support import wait_for

PATIENCE_S = 120

_columns = itertools.count()


class Link:
    """A log writer that passes each message through `replay.tamper`, if that is set."""

    def __init__(self, replay):
        self._replay, self._writer = replay, open_log(find_operation(replay.settings)).writer()
        self.close = self._writer.close

    def append(self, drone, message):
        tamper = self._replay.tamper
        for each in tamper(drone, message) if tamper else [message]:
            self._writer.append(drone, each)


class Replay:
    """Video goes through a real spool, as a drone's does, and so waits while the log is away."""

    def __init__(self, rig, flights):
        self.rig, self.flights, self.run = rig, flights, secrets.token_hex(3)
        self.settings = load_settings(data_dir=rig.up.data_dir)
        self.drones = [f"{flight.name[:4]}-{self.run}" for flight in flights]
        self.plots, self.tamper, self.extra_plots = [], None, []
        self.loses_nothing = True
        self.editor = Editor(self)
        self._column, self._landing, self._stop = next(_columns), threading.Event(), threading.Event()
        self._last_started_at, self._observer = {}, Observer(rig.http)

    def __enter__(self):
        self._observer.__enter__()
        self._threads = ThreadPoolExecutor()
        self._flying = self._threads.submit(self._fly)
        self._editing = self._threads.submit(self.editor.keep_editing, self._stop)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._observer.__exit__()
        self._threads.shutdown()
        self._flying.result(), self._editing.result()

    def outbox(self, drone):
        """Its spool is on the drone's side, and not in the server's folder."""
        return closing(Outbox(load_settings(data_dir=self.rig.folder / "drones"), drone, lambda: Link(self)))

    def _fly(self):
        with self.outbox(self.drones[0]) as one, self.outbox(self.drones[1]) as other:
            while not (self._landing.is_set() and self.plots):
                plot, started_at = Plot(self.flights[0], self.run, self._column, len(self.plots)), time.time()
                self.plots.append(plot)
                self._last_started_at |= dict.fromkeys(self.drones, started_at)
                laps = [
                    plot.chunks(drone, started_at, f)
                    for drone, f in zip(self.drones, self.flights, strict=True)
                ]
                for ready_s, chunk in sorted(itertools.chain(*laps), key=lambda each: each[0]):
                    if self._stop.wait(started_at + ready_s - time.time()):
                        return
                    (one if chunk.drone == one.drone else other).put(chunk)
            wait_for(
                lambda: self._stop.is_set() or not (one.backlog_bytes or other.backlog_bytes), PATIENCE_S
            )

    def flood(self, drone, laps):
        """Send laps as fast as the log takes them, as a drone does that was out of reach for that long."""
        column, flight = next(_columns), self.flights[0]
        began_at = time.time() - laps * flight.duration_s
        with self.outbox(drone) as outbox:
            for row in range(laps):
                plot = Plot(flight, self.run, column, row)
                started_at = self._last_started_at[drone] = began_at + row * flight.duration_s
                self.extra_plots.append(plot)
                for _, chunk in plot.chunks(drone, started_at):
                    outbox.put(chunk, can_wait=True)
            wait_for(lambda: not outbox.backlog_bytes, PATIENCE_S)

    def states(self):
        """Our drones, as the event stream last gave them."""
        return {name: self._observer.drones.get(name, {}) for name in self._last_started_at}

    def shown_until(self):
        """The time of capture up to which both drones are on the map."""
        shown = [self._observer.shown[drone] for drone in self.drones]
        return min(each[-1].captured_at if each else 0 for each in shown)

    def wait_until_working(self, since):
        """The seconds until newer frames of both drones were on the map, and a newer edit was accepted."""
        wait_for(lambda: self.shown_until() > since and self.editor.working_since > since, PATIENCE_S)
        return time.time() - since

    def land(self):
        """Finish the lap, and wait until all the video has been analysed."""
        self._landing.set()
        self._flying.result()

        def finished():
            return all(itertools.starmap(self._observer.has_finished, self._last_started_at.items()))

        try:
            wait_for(finished, PATIENCE_S)
        except AssertionError:
            raise AssertionError(f"the video was never all analysed: {self.states()}") from None

    def found(self, plots):
        return by_plot(plots, all_incidents(self.rig.http))


class Editor:
    """Edits the newest alerts five times a second, and remembers what the server acknowledged."""

    def __init__(self, replay):
        self._replay, self._http = replay, replay.rig.http
        self.acknowledged = []
        self.working_since = 0.0
        self.recovered_at = None
        """When an edit was first accepted after the last failure."""

    def keep_editing(self, stop):
        for number in itertools.count():
            if stop.wait(0.2):
                return
            try:
                self._edit(number)
            except httpx.HTTPError as error:
                is_refusal = isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 409
                self.recovered_at = self.recovered_at if is_refusal else None

    def _edit(self, number):
        began_at, plots = time.time(), self._replay.plots
        query = {"drone": self._replay.drones[0], "alert": True}
        page = self._http.get("/api/v1/incidents", params=query, timeout=3).raise_for_status().json()
        if not plots or not page["features"]:
            return
        newest = sorted(page["features"], key=lambda each: each["id"])[-5:]
        incident = newest[number % len(newest)]
        note, assign = (
            {"action": "note", "text": f"Note {number}"},
            {"action": "assign", "team": f"Team {number}"},
        )
        edit = [note, assign][number % 2]
        body = {**edit, "edit": incident["properties"]["edit"]}
        self._http.post(f"/api/v1/incidents/{incident['id']}/edits", json=body, timeout=3).raise_for_status()
        self.acknowledged.append((incident["id"], edit))
        self.working_since, self.recovered_at = began_at, self.recovered_at or time.time()

    def lost(self):
        """The acknowledged edits that are not there exactly once, or no longer have their effect."""
        lost = []
        for number in {number for number, _ in self.acknowledged}:
            reply = self._http.get(f"/api/v1/incidents/{number}", follow_redirects=True)
            now = reply.raise_for_status().json()["properties"]
            teams = [each["team"] for each in now["history"] if each["action"] == "assign"]
            kept = [*teams, *(note["text"] for note in now["notes"])]
            ours = [edit for each, edit in self.acknowledged if each == number]
            lost += [edit for edit in ours if kept.count(edit.get("team") or edit["text"]) != 1]
            if teams and (now["status"], now["team"]) != ("assigned", teams[-1]):
                lost.append({"action": "assign", "team": teams[-1]})
        return lost
