"""Copies the frames and clips that matter out of the packet log, which expires, into the operation."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from skysweep.core.background import repeating
from skysweep.core.disk import VIDEO_LEAVES_BYTES, free_bytes
from skysweep.core.errors import InputError, ServiceError
from skysweep.core.redis_client import StoreError, connect
from skysweep.core.settings import Settings
from skysweep.footage.video.files import encode_jpeg
from skysweep.footage.video.reader import PICTURE_CODEC, Packet
from skysweep.search.media.excerpts import Excerpt
from skysweep.search.media.footage import Footage, Kind, Moment
from skysweep.search.store.store import Store

_MAX_ALERTS = 2000
_PASS_S = 5.0
_ASK_AGAIN_S = 600
_REST_PER_WORK = 9
_FRAME_QUALITY = 92

_logger = logging.getLogger(__name__)


class FootageRetainer:
    """Fills `handoff.kept_footage_mb` in order of need, and gives up the least needed to make room."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._footage = store, Footage(store, settings)
        self._budget, self._data_dir = settings.handoff.kept_footage_mb * 2**20, settings.data_dir
        self._missing: TTLCache[str, bool] = TTLCache(10 * _MAX_ALERTS, _ASK_AGAIN_S)

    def steps(self, *, unfinished: bool = False) -> Iterator[None]:
        """Keep one frame or clip at each step. With `unfinished`, even a clip that is still being flown."""
        media = self._store.media
        wanted, sizes = self._wanted(), media.excerpt_sizes()
        # What nobody wants now goes first, but only for room: an undo may want it back.
        spare = dict.fromkeys([*wanted, *sizes])
        spent = 0
        for field, (incident, moment, kind) in wanted.items():
            del spare[field]
            if field not in sizes and field not in self._missing:
                if spent >= self._budget or free_bytes(self._data_dir) < VIDEO_LEAVES_BYTES:
                    return
                if (unfinished or self._footage.is_whole(moment)) and (packed := self._pack(moment, kind)):
                    media.keep_excerpt(incident, field, packed)
                    sizes[field] = len(packed)
                    for dropped in [each for each in reversed(spare) if each in sizes]:
                        if sum(sizes.values()) > self._budget:
                            media.drop_excerpt(dropped)
                            del sizes[dropped]
                    yield
            spent += sizes.get(field, 0)

    def _wanted(self) -> dict[str, tuple[int, Moment, Kind]]:
        """List what to keep: first of the confirmed, then of those awaiting a verdict, then the dismissed."""
        ids = dict.fromkeys([*self._store.alert_ids(_MAX_ALERTS), *self._store.reviewed_ids()])
        groups: list[list[tuple[int, Moment]]] = [[], [], []]
        for incident in self._store.incidents(list(ids)):
            if run := incident.best_run:
                group = groups[{"new": 1, "dismissed": 2}.get(incident.status, 0)]
                group.append((incident.id, Moment.of(run.best)))
        kinds: tuple[Kind, ...] = "frame", "clip"
        return {
            moment.field(kind): (incident, moment, kind)
            for group in groups
            for kind in kinds
            for incident, moment in group
        }

    def _pack(self, moment: Moment, kind: Kind) -> bytes | None:
        try:
            if kind == "clip":
                return self._footage.clip(moment).pack()
            jpeg = encode_jpeg(self._footage.image(moment), _FRAME_QUALITY)
            return Excerpt(PICTURE_CODEC, [Packet(moment.video_time_s, True, jpeg)]).pack()
        except InputError:  # The video has expired or is damaged, or it was a photo.
            self._missing[moment.field(kind)] = True
            return None


def retain_footage(store: Store, settings: Settings, limit_s: float = 30) -> None:
    """Catch up at full speed, as before an archive is written. The most needed come first."""
    deadline = time.monotonic() + limit_s
    try:
        for _ in FootageRetainer(store, settings).steps(unfinished=True):
            if time.monotonic() > deadline:
                break
    except (ServiceError, StoreError) as error:  # An archive without some clips is better than none.
        _logger.warning("Not all footage was kept: %s", error)


@contextmanager
def retaining_footage(settings: Settings) -> Iterator[None]:
    """Keep footage in the background, on at most a tenth of a core."""
    stop = threading.Event()

    def step() -> float:
        started, worked_s = time.monotonic(), time.thread_time()
        for _ in retainer.steps():
            if stop.is_set() or time.monotonic() - started > 1:
                break  # Look again at what is needed most.
        return max((time.thread_time() - worked_s) * _REST_PER_WORK, _PASS_S)

    with connect(settings) as redis:
        retainer = FootageRetainer(Store(redis), settings)
        with repeating("Keeping footage", step, stop):
            yield
