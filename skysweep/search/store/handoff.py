"""What each TAK server and webhook has been told, and which of them cannot be reached."""

from skysweep.search.store import keys
from skysweep.search.store.section import StoreSection


class HandoffStore(StoreSection):
    def deliveries(self, address: str) -> list[bytes]:
        return list(self._call("HVALS", keys.deliveries(address)))

    def save(self, address: str, uid: str, delivery: bytes) -> None:
        self._redis.hset(keys.deliveries(address), uid, delivery)

    def forget(self, address: str, uid: str) -> None:
        self._redis.hdel(keys.deliveries(address), uid)

    def next_sequence(self) -> int:
        return self._redis.incr(keys.HANDOFF_SEQUENCE)

    def failures(self) -> list[str]:
        return [message.decode() for message in sorted(self._call("HVALS", keys.HANDOFF_FAILURES))]

    def set_failure(self, receiver: str, message: str) -> None:
        self._redis.hset(keys.HANDOFF_FAILURES, receiver, message)

    def clear_failure(self, receiver: str) -> None:
        self._redis.hdel(keys.HANDOFF_FAILURES, receiver)

    def clear_failures(self) -> None:
        self._redis.delete(keys.HANDOFF_FAILURES)
