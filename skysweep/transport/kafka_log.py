"""The fleet's packet log: one Kafka topic."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code
from anyio.from_thread import start_blocking_portal

from skysweep.errors import ServiceError
from skysweep.transport.log import PARTITIONS, Record, partition_of
from skysweep.transport.messages import MAX_MESSAGE_BYTES

T = TypeVar("T")

_MAX_BATCH_BYTES = MAX_MESSAGE_BYTES + 2**16
_TIMEOUT_S = 30

# Failures reach the user once, as a ServiceError; aiokafka would print each retry as well.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class KafkaLog:
    address: str
    topic: str
    retention_hours: float

    def writer(self) -> "_Writer":
        return _Writer(self)

    def reader(self, partitions: Sequence[int]) -> "_Reader":
        return _Reader(self, partitions)


class _Client:
    """Runs aiokafka on a thread of its own, where decoding cannot block its event loop."""

    def __init__(self, log: KafkaLog, make: Callable[[], Any]) -> None:
        self._log = log
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._call(self._ensure_topic)
            self._client = self._portal.call(make)
            stack.callback(self._portal.call, self._stop)
            self._call(self._client.start)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def _call(self, action: Callable[[], Awaitable[T]]) -> T:
        async def bounded() -> T:
            with anyio.fail_after(_TIMEOUT_S):
                return await action()

        try:
            return self._portal.call(bounded)
        except (KafkaError, OSError) as error:
            cause = str(error) or "no answer"
            raise ServiceError(f"Kafka at {self._log.address} cannot be used: {cause}") from error

    async def _stop(self) -> None:
        with anyio.move_on_after(3):
            await self._client.stop()

    async def _ensure_topic(self) -> None:
        admin = AIOKafkaAdminClient(bootstrap_servers=self._log.address, request_timeout_ms=10_000)
        try:
            await admin.start()
            if self._log.topic not in await admin.list_topics():
                await self._create_topic(admin)
                return
            (topic,) = await admin.describe_topics([self._log.topic])
            if len(topic["partitions"]) < PARTITIONS:
                raise ServiceError(f"the Kafka topic {self._log.topic} needs {PARTITIONS} partitions")
        finally:
            await admin.close()

    async def _create_topic(self, admin: Any) -> None:
        options = {
            "max.message.bytes": str(_MAX_BATCH_BYTES),
            "retention.ms": str(round(self._log.retention_hours * 3_600_000)),
        }
        copies = min(len((await admin.describe_cluster())["brokers"]), 3)
        reply = await admin.create_topics(
            [NewTopic(self._log.topic, PARTITIONS, copies, topic_configs=options)]
        )
        code = reply.topic_errors[0][1]
        if code not in (0, TopicAlreadyExistsError.errno):
            raise for_code(code)(f"creating the topic {self._log.topic}")


class _Writer(_Client):
    def __init__(self, log: KafkaLog) -> None:
        super().__init__(
            log,
            lambda: AIOKafkaProducer(
                bootstrap_servers=log.address, enable_idempotence=True, max_request_size=_MAX_BATCH_BYTES
            ),
        )

    def append(self, drone: str, message: bytes) -> None:
        send = self._client.send_and_wait
        self._call(lambda: send(self._log.topic, message, drone.encode(), partition_of(drone)))


class _Reader(_Client):
    """Partitions are assigned, not balanced by a group: Ray restarts a reader that dies."""

    def __init__(self, log: KafkaLog, partitions: Sequence[int]) -> None:
        def make() -> Any:
            consumer = AIOKafkaConsumer(
                bootstrap_servers=log.address,
                group_id=f"{log.topic}.ingest",
                enable_auto_commit=False,
                auto_offset_reset="earliest",
            )
            consumer.assign([TopicPartition(log.topic, partition) for partition in partitions])
            return consumer

        super().__init__(log, make)

    def read(self, timeout_s: float) -> list[Record]:
        batches = self._call(lambda: self._client.getmany(timeout_ms=round(timeout_s * 1000)))
        return [
            Record(
                entry.partition,
                str(entry.offset),
                (entry.key or b"").decode(errors="replace"),
                entry.value or b"",
            )
            for entries in batches.values()
            for entry in entries
        ]

    def commit(self, offsets: Mapping[int, str]) -> None:
        following = {TopicPartition(self._log.topic, part): int(at) + 1 for part, at in offsets.items()}
        self._call(lambda: self._client.commit(following))
