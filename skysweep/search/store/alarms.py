"""The errors that the server's processes have logged lately, and how full Redis is."""

from skysweep.search.store import keys
from skysweep.search.store.section import StoreSection

RAISED_S = 600
_MOST_ERRORS = 20


class AlarmStore(StoreSection):
    def add_error(self, message: str) -> None:
        with self._redis.pipeline() as batch:
            batch.zadd(keys.ERRORS, {message.encode(errors="replace"): self._redis.time()[0]})
            batch.zremrangebyrank(keys.ERRORS, 0, -_MOST_ERRORS - 1)
            batch.execute()

    def recent_errors(self) -> list[str]:
        """The messages of the last `RAISED_S` seconds, oldest first."""
        since = self._redis.time()[0] - RAISED_S
        return [each.decode() for each in self._call("ZRANGEBYSCORE", keys.ERRORS, since, "+inf")]

    def memory_share(self) -> float:
        memory = self._redis.info("memory")
        limit_bytes = memory.get("maxmemory") or memory.get("total_system_memory")
        return memory["used_memory"] / limit_bytes if limit_bytes else 0.0
