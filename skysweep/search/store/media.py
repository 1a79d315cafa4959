"""The pictures of runs, the frames and clips that are kept with an operation, and where scanned files are."""

import os
from pathlib import Path

from skysweep.search.incidents.examination import GLIMPSES
from skysweep.search.incidents.run import Run
from skysweep.search.store import keys
from skysweep.search.store.section import StoreSection

_KEEP = (
    "if redis.call('hexists', KEYS[1], ARGV[1]) == 1 then redis.call('hset', KEYS[2], ARGV[2], ARGV[3]) end"
)


class MediaStore(StoreSection):
    def picture(self, run: Run) -> bytes | None:
        return self._field(keys.PICTURES, run.key)

    def glimpses(self, run: Run) -> list[bytes | None]:
        """The run's latest pictures, oldest first, with None where one has expired."""
        slots = range(max(run.glimpses - GLIMPSES, 0), run.glimpses)
        return (
            list(self._call("MGET", *(keys.glimpse(run.key, slot % GLIMPSES) for slot in slots)))
            if slots
            else []
        )

    def excerpt(self, name: str) -> bytes | None:
        return self._field(keys.FOOTAGE, name)

    def excerpt_sizes(self) -> dict[str, int]:
        names = [name.decode() for name in self._call("HKEYS", keys.FOOTAGE)]
        with self._redis.pipeline(transaction=False) as batch:
            for name in names:
                batch.hstrlen(keys.FOOTAGE, name)
            return dict(zip(names, batch.execute(), strict=True))

    def keep_excerpt(self, incident: int, name: str, packed: bytes) -> None:
        """Nothing is kept if the incident has gone, so that a purge during the reading leaves nothing."""
        self._call("EVAL", _KEEP, 2, keys.INCIDENTS, keys.FOOTAGE, incident, name, packed)

    def drop_excerpt(self, name: str) -> None:
        self._redis.hdel(keys.FOOTAGE, name)

    def file(self, recording_id: str) -> Path | None:
        return Path(os.fsdecode(path)) if (path := self._field(keys.FOOTAGE_FILES, recording_id)) else None

    def set_file(self, recording_id: str, path: Path) -> None:
        self._redis.hset(keys.FOOTAGE_FILES, recording_id, os.fsencode(path))
