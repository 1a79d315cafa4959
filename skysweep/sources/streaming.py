"""The work of `skysweep stream`: one source, sent from wherever it is run."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NoReturn

from skysweep.core.errors import ServiceError
from skysweep.core.running import find_operation
from skysweep.core.settings import Settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.log import LogWriter
from skysweep.geo.optics import Optics
from skysweep.sources.addresses import Address, parse_video
from skysweep.sources.link import Link
from skysweep.sources.mediamtx_server import MediaMtx
from skysweep.sources.outbox import Outbox
from skysweep.sources.receivers import mavlink_link, video_link

logger = logging.getLogger(__name__)


@contextmanager
def open_outbox(settings: Settings, drone: str, wait: bool) -> Iterator[Outbox]:
    """Opens an outbox that follows a restarted `up`. Unless `wait`, no log now raises `ServiceError`."""

    def open_writer() -> LogWriter:
        return open_log(find_operation(settings)).writer()

    if not wait:
        open_writer().close()
    outbox = Outbox(settings, drone, open_writer)
    try:
        yield outbox
    finally:
        outbox.close()
        if outbox.dropped:
            logger.warning("%d messages did not fit in the spool: raise sources.spool_mb", outbox.dropped)
        if outbox.backlog_bytes:
            size_mb = outbox.backlog_bytes / 2**20
            logger.warning("%.1f MB stay in the spool: the next `stream` of this drone sends them", size_mb)


def stream_live(
    settings: Settings,
    outbox: Outbox,
    video: Address,
    mavlink: Address | None,
    optics: Optics | None,
    wait: bool,
) -> NoReturn:
    """Streams until interrupted. Unless `wait`, no source at the start raises `ServiceError`."""
    interface, optics = settings.sources.address, optics or Optics()
    with ExitStack() as exits:
        relay, address = None, video
        if video.scheme == "srt":  # PyAV's FFmpeg has no SRT.
            folder = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="skysweep-srt-")))
            relay = MediaMtx(folder, folder / "log", settings.cache_dir, listen=None)
            exits.callback(relay.stop)
            relay.serve({"pull": video.url})
            address = parse_video(relay.read_url("pull"))
        if mavlink is not None:
            _require(exits.enter_context(closing(mavlink_link(outbox, mavlink, interface))), wait)
        link = exits.enter_context(closing(video_link(outbox, address, str(video), optics, interface)))
        _require(link, wait)
        while True:
            time.sleep(2)
            if relay is not None:
                relay.serve({"pull": video.url})  # This restarts the relay if it has died.


def _require(link: Link, wait: bool) -> None:
    link.tried.wait()
    if link.ever_connected:
        return
    if not wait:
        raise ServiceError(f"{link.title}: {link.problem} (--wait keeps trying)")
    logger.info("%s: %s; waiting for it", link.title, link.problem)
