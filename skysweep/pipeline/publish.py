"""Sends a video file to the packet log, as a drone would."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from skysweep.errors import InputError
from skysweep.pipeline.backends import open_log
from skysweep.settings import Settings
from skysweep.transport.chunking import read_chunks
from skysweep.transport.messages import encode
from skysweep.video.reader import VideoFile


def publish_file(
    settings: Settings,
    path: Path,
    drone: str,
    on_error: Callable[[InputError], None],
    *,
    speed: float = 1.0,
    simulated: bool = False,
    on_progress: Callable[[float], object] = lambda video_time_s: None,
    stop: threading.Event | None = None,
) -> None:
    """Append each chunk when its last frame is due at `speed` times real time; 0 does not wait."""
    stop = stop or threading.Event()
    with VideoFile(path) as video, closing(open_log(settings).writer()) as writer:
        started, video_time_s = time.monotonic(), 0.0
        for chunk in read_chunks(video, drone, on_error, simulated=simulated):
            video_time_s = max([video_time_s, *(packet.video_time_s for packet in chunk.packets)])
            if stop.wait(started + video_time_s / speed - time.monotonic() if speed else 0):
                return
            writer.append(drone, encode(chunk))
            on_progress(video_time_s)
