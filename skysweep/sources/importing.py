"""Reads files for a running operation: in its time zone, and again only where that would change something."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo

from skysweep.core.errors import ServiceError, SkysweepError
from skysweep.core.redis_client import connect
from skysweep.core.running import find_operation
from skysweep.core.settings import Settings
from skysweep.footage.transport.chunking import OnError, read_file
from skysweep.footage.transport.messages import Chunk, Recording
from skysweep.geo.optics import Optics
from skysweep.search.store.store import Store

logger = logging.getLogger(__name__)


class AlreadyAnalysedError(SkysweepError):
    """Sending the file would change nothing."""


@dataclass
class Importer:
    settings: Settings
    drone: str
    on_error: OnError
    optics: Optics | None
    log: Path | None
    time_zone: str | None
    """In place of the operation's."""

    def chunks(self, path: Path) -> Iterator[Chunk]:
        """As `read_file`. Raises `AlreadyAnalysedError` before the first."""
        chunks = read_file(path, self.drone, self.on_error, optics=self.optics, log=self.log, zone=self._zone)
        first = next(chunks)
        recording = first.recording.model_copy(update={"edition": self._edition(path, first.recording)})
        return (chunk.model_copy(update={"recording": recording}) for chunk in chain([first], chunks))

    @cached_property
    def _store(self) -> Store | None:
        """None for a sender that reaches only Kafka, or that starts before the server."""
        with suppress(ServiceError):
            return Store(connect(find_operation(self.settings)))
        logger.info("The operation cannot be asked for its time zone, or for what it has analysed already")
        return None

    @cached_property
    def _zone(self) -> ZoneInfo | None:
        name = self.time_zone
        if not name and self._store:
            with self._store.errors():
                name = self._store.operation.current().time_zone
        return ZoneInfo(name) if name else None

    def _edition(self, path: Path, recording: Recording) -> str:
        if self._store is None:
            return recording.edition
        with self._store.errors():
            last = self._store.editions.current(recording.id, self.drone)
            has_hole = self._store.editions.hole(recording.id, self.drone)
        if last is None:
            return recording.edition
        if recording.telemetry_grade < last.telemetry_grade:
            advice = "; to fill the hole in it, send it with that telemetry" if has_hole else ""
            raise AlreadyAnalysedError(f"{path}: already analysed, with better telemetry{advice}")
        if has_hole or not last.name.startswith(recording.edition):
            logger.info(
                "%s: analysed again, %s", path, "to fill a hole" if has_hole else "with new telemetry"
            )
            return f"{recording.edition}-{last.number + 1}"
        if last.is_sent:
            raise AlreadyAnalysedError(f"{path}: already analysed")
        return last.name
