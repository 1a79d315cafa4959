"""Starts and stops each drone's links, and the servers that they need, to match the registry."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress

from skysweep.core.errors import ServiceError, SkysweepError
from skysweep.core.redis_client import StoreError, connect
from skysweep.core.settings import Settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.messages import PoseReport
from skysweep.geo.pose import Pose
from skysweep.search.store.store import Store
from skysweep.sources.addresses import parse_video
from skysweep.sources.dji_bridge import DjiBridge
from skysweep.sources.link import Link
from skysweep.sources.mediamtx_server import PUBLISHER, MediaMtx
from skysweep.sources.mosquitto_server import Mosquitto
from skysweep.sources.outbox import Outbox
from skysweep.sources.pilot_page import serve_pilot_page
from skysweep.sources.receivers import mavlink_link, video_link
from skysweep.sources.registry import DJI, Registry, Source, SourceStatus
from skysweep.sources.spool import drone_digest

_RETRY_S = 10.0

logger = logging.getLogger(__name__)


class _RetriedStep:
    """A step that starts a server or keeps it going. After a failure it rests, and says why."""

    def __init__(self, step: Callable[[Collection[Source]], None]) -> None:
        self._step, self._failed_at = step, 0.0
        self.error: str | None = None

    def run(self, sources: Collection[Source]) -> None:
        if self.error is not None and time.monotonic() - self._failed_at < _RETRY_S:
            return
        try:
            self._step(sources)
            self.error = None
        except (SkysweepError, OSError) as error:
            if str(error) != self.error:
                logger.warning("%s", error)
            self.error, self._failed_at = str(error), time.monotonic()


class _DroneLinks:
    """A drone's links and outbox. It outlives the links, so that spooled video is sent after a pause."""

    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self.key: str | None = None
        """The key of the source whose links are running."""
        self.links: dict[str, Link] = {}

    def stop(self) -> bool:
        """Ask the links to stop, and say whether they have."""
        self.key = None
        for link in self.links.values():
            link.stopping.set()
        self.links = {name: link for name, link in self.links.items() if not link.finished}
        return not self.links


class Supervisor:
    """MediaMTX and Mosquitto are fetched and started when a drone first needs them."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._registry = settings, Registry(Store(connect(settings)))
        self._drones: dict[str, _DroneLinks] = {}
        self._relay: MediaMtx | None = None
        self._bridge: DjiBridge | None = None
        self._relay_step, self._dji_step = _RetriedStep(self._serve_relay), _RetriedStep(self._serve_dji)
        self._exits = ExitStack()

    def step(self) -> None:
        """While Redis is away, the links go on as they are."""
        with suppress(StoreError):
            sources = self._registry.sources()
            self._relay_step.run(sources.values())
            self._dji_step.run(sources.values())
            for name in self._drones.keys() - sources.keys():
                if self._drones[name].stop() and not self._drones[name].outbox.backlog_bytes:
                    self._drones.pop(name).outbox.close()
            self._registry.report({name: self._run(source) for name, source in sources.items()})

    def close(self) -> None:
        for drone in self._drones.values():
            drone.stop()
        self._exits.close()
        for drone in self._drones.values():
            for link in drone.links.values():
                link.close()
            drone.outbox.close()

    def _run(self, source: Source) -> SourceStatus:
        try:
            drone = self._follow(source)
        except (SkysweepError, OSError) as error:
            return SourceStatus(error=str(error))
        problems = {name: link.problem for name, link in drone.links.items()}
        if source.telemetry == DJI:
            problems["telemetry"] = self._bridge.problem(source) if self._bridge else self._dji_step.error
        errors = [
            self._relay_step.error if _relay_path(source) else None,
            self._dji_step.error if source.telemetry == DJI else None,
        ]
        return SourceStatus(
            started=drone.key == source.key,
            error=next(filter(None, errors), None),
            video_problem=problems.get("video"),
            telemetry_problem=problems.get("telemetry"),
            spooled_mb=round(drone.outbox.backlog_bytes / 2**20, 1),
            dropped_messages=drone.outbox.dropped,
        )

    def _follow(self, source: Source) -> _DroneLinks:
        if source.id not in self._drones:
            outbox = Outbox(self._settings, source.id, lambda: open_log(self._settings).writer())
            self._drones[source.id] = _DroneLinks(outbox)
        drone = self._drones[source.id]
        if (source.paused or drone.key != source.key) and drone.stop() and not source.paused:
            drone.links, drone.key = self._open_links(source, drone.outbox), source.key
        return drone

    def _open_links(self, source: Source, outbox: Outbox) -> dict[str, Link]:
        interface, address = self._settings.sources.address, source.video_address
        source.check(interface)  # The setting may have changed since the drone was added.
        if path := _relay_path(source):
            if self._relay is None:
                raise ServiceError(self._relay_step.error)
            address = parse_video(self._relay.read_url(path[0]))
        assert address is not None, "pushed video goes through the relay"
        shown = str(source.describe()["video"])
        links = {"video": video_link(outbox, address, shown, source.optics, interface)}
        if mavlink := source.mavlink_address:
            links["telemetry"] = mavlink_link(outbox, mavlink, interface)
        return links

    def _serve_relay(self, sources: Collection[Source]) -> None:
        """A paused drone keeps its path: a controller that is cut off may not try again."""
        paths, settings = dict(filter(None, map(_relay_path, sources))), self._settings
        if self._relay is None and paths:
            places = settings.data_dir / "mediamtx", settings.data_dir / "logs/mediamtx.log"
            self._relay = MediaMtx(*places, settings.cache_dir, settings.sources)
            self._exits.callback(self._relay.stop)
        if self._relay is not None:
            self._relay.serve(paths)

    def _serve_dji(self, sources: Collection[Source]) -> None:
        settings = self._settings
        if self._bridge is not None:
            self._bridge.refresh()
        elif any(source.telemetry == DJI for source in sources):
            places = settings.data_dir / "mosquitto", settings.data_dir / "logs/mosquitto.log"
            with ExitStack() as exits:
                broker = Mosquitto(*places, settings.cache_dir, settings.sources)
                exits.callback(broker.stop)
                bridge = DjiBridge(broker, self._registry, self._send_pose)
                exits.callback(bridge.stop)
                exits.enter_context(serve_pilot_page(settings.sources, self._registry, bridge))
                self._bridge = bridge
                self._exits.enter_context(exits.pop_all())

    def _send_pose(self, name: str, pose: Pose) -> None:
        if (drone := self._drones.get(name)) is not None:
            drone.outbox.put(PoseReport(drone=name, poses=[pose]))


def _relay_path(source: Source) -> tuple[str, str] | None:
    """The drone's path in MediaMTX and its source, if it needs one: PyAV's FFmpeg has no SRT."""
    if (address := source.video_address) is None:
        return source.push_path, PUBLISHER
    # MediaMTX logs the name of a path that it fails to pull, so this one must not hold the key.
    return (f"pull/{drone_digest(source.id)}", address.url) if address.scheme == "srt" else None
