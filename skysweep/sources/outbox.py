"""Gets one drone's messages to the packet log, in order, however long the log is away."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from skysweep.core.errors import ServiceError, SkysweepError
from skysweep.core.settings import Settings
from skysweep.footage.transport.log import LogWriter
from skysweep.footage.transport.messages import Chunk, PoseReport, encode
from skysweep.sources.spool import Spool

_RETRY_S = 1.0
_CLOSING_S = 5.0
_FILE_BACKLOG_BYTES = 32 * 2**20

logger = logging.getLogger(__name__)


class Outbox:
    """Everything passes through the spool, so a source never waits for the log and a crash loses nothing.

    `open_writer` is called again after each failure, and may find the log somewhere else.
    """

    def __init__(self, settings: Settings, drone: str, open_writer: Callable[[], LogWriter]) -> None:
        self.drone, self._open_writer = drone, open_writer
        self.problem: str | None = None
        """Why the log is out of reach, while it is."""
        self.dropped = 0
        """Counts the messages lost to the spool's limit."""
        self._spool = Spool(settings.data_dir, drone, round(settings.sources.spool_mb * 2**20))
        self._changed, self._closed = threading.Condition(), False
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)
        self._sender.start()

    @property
    def backlog_bytes(self) -> int:
        return self._spool.size_bytes

    def put(self, message: Chunk | PoseReport, *, can_wait: bool = False) -> None:
        """Live video pushes the oldest out of a full spool. A file can wait, and loses nothing."""
        packed = encode(message)
        most_bytes = min(_FILE_BACKLOG_BYTES, self._spool.limit_bytes // 2) - len(packed)
        with self._changed:
            if can_wait:
                self._changed.wait_for(lambda: self.backlog_bytes <= max(most_bytes, 0))
            if (dropped := self._spool.push(packed)) and can_wait:
                raise ServiceError(f"the disk of {self._spool.folder} is full")
            if dropped and not self.dropped:
                logger.warning("drone %s: the spool is full, and its oldest video is being lost", self.drone)
            self.dropped += dropped
            self._changed.notify_all()

    def drain(self) -> None:
        """Wait until the log holds everything."""
        with self._changed:
            self._changed.wait_for(lambda: not self._spool)

    def close(self) -> None:
        """Send for a few seconds more, if the log is there; the rest stays on disk for the next start."""
        with self._changed:
            self._changed.wait_for(lambda: not self._spool or self.problem, _CLOSING_S)
            self._closed = True
            self._changed.notify_all()
        self._sender.join(_CLOSING_S)
        self._spool.close()

    def _keep_sending(self) -> None:
        while self._wait_for_work():
            try:
                with closing(self._open_writer()) as writer:
                    while self._wait_for_work():
                        self._send_oldest(writer)
            except Exception as error:  # If this thread ended, the drone's video would never be sent.
                if self.problem is None and isinstance(error, SkysweepError | OSError):
                    folder = self._spool.folder
                    logger.warning("drone %s: spooling to %s, since %s", self.drone, folder, error)
                elif self.problem is None:
                    logger.exception("drone %s: its video could not be sent", self.drone)
                with self._changed:
                    self.problem = str(error)
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._closed, _RETRY_S)

    def _wait_for_work(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._spool or self._closed)
            return not self._closed

    def _send_oldest(self, writer: LogWriter) -> None:
        with self._changed:
            if not self._spool:
                return
            file = self._spool.oldest()
            message = file.read_bytes() if file.exists() else None
        if message is not None:
            writer.append(self.drone, message)
        if self.problem is not None:
            logger.info("drone %s: the log is back, and the backlog is being sent", self.drone)
        with self._changed:
            self.problem = None
            if not self._closed:  # After closing, another process may have taken over the folder.
                self._spool.discard(file)
            self._changed.notify_all()
