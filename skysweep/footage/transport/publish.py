"""Sends a file to the packet log, as a drone would."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from skysweep.core.settings import Settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.chunking import OnError, read_file
from skysweep.footage.transport.messages import Chunk, encode


def paced(
    chunks: Iterable[Chunk], speed: float, stop: threading.Event | None = None
) -> Iterator[tuple[float, Chunk]]:
    """Each chunk with its video time, when its last frame is due at `speed` times real time; 0 is at once."""
    stop = stop or threading.Event()
    started, video_time_s = time.monotonic(), 0.0
    for chunk in chunks:
        video_time_s = max([video_time_s, *(packet.video_time_s for packet in chunk.packets)])
        if stop.wait(started + video_time_s / speed - time.monotonic() if speed else 0):
            return
        yield video_time_s, chunk


def publish_file(
    settings: Settings, path: Path, drone: str, on_error: OnError, *, simulated: bool, stop: threading.Event
) -> None:
    """Append a video's or photo's chunks to the log in real time, with no spool."""
    with closing(open_log(settings).writer()) as writer:
        for _, chunk in paced(read_file(path, drone, on_error, simulated=simulated), 1.0, stop):
            writer.append(drone, encode(chunk))
