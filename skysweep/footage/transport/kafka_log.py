"""The fleet's packet log: one Kafka topic."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable, Generator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code
from anyio.from_thread import start_blocking_portal

from skysweep.core.errors import ServiceError
from skysweep.footage.transport.kafka_options import connection_problem
from skysweep.footage.transport.log import PARTITIONS, LogPosition, Record, partition_of
from skysweep.footage.transport.messages import MAX_MESSAGE_BYTES

T = TypeVar("T")

_MAX_BATCH_BYTES = MAX_MESSAGE_BYTES + 2**16
_FAILURES = KafkaError, OSError, CancelledError
"""When a broker dies, aiokafka raises the `CancelledError` of its own tasks."""

_TIMEOUT_S = 15
_REQUEST_TIMEOUT_MS = 10_000
_QUIET_S = 5.0
"""aiokafka does not report a dead broker, so after this long with no record the broker is asked."""

# Failures reach the user once, as a ServiceError; aiokafka would print each retry as well.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class KafkaLog:
    options: dict[str, Any] = field(repr=False)
    """These come from `client_options`."""
    topic: str
    retention_hours: float

    @property
    def name(self) -> str:
        return f"kafka:{self.topic}"

    def writer(self) -> "_KafkaWriter":
        self._ensure_topic()
        options = {"enable_idempotence": True, "max_request_size": _MAX_BATCH_BYTES}
        return _KafkaWriter(self, AIOKafkaProducer, **options)

    def reader(self) -> "_KafkaReader":
        self._ensure_topic()
        return _KafkaReader(self)

    def records(self, partition: int, first: int) -> Generator[Record]:
        reader = _KafkaReader(self)
        try:
            yield from reader.until_end(TopicPartition(self.topic, partition), first)
        finally:  # With a fetch on its way, closing can take seconds, for which live video must not wait.
            threading.Thread(target=reader.close).start()

    def tidy(self, partition: int, done: LogPosition, needed_from: float) -> None:
        """There is nothing to do, since the brokers delete by age alone."""

    def purge(self) -> None:
        self._ensure_topic()
        with closing(_Admin(self, AIOKafkaAdminClient)) as admin:
            admin.call(admin.delete_all)

    def _ensure_topic(self) -> None:
        with closing(_Admin(self, AIOKafkaAdminClient)) as admin:
            admin.call(admin.ensure_topic)


class _Client:
    """Runs aiokafka on a thread of its own, where decoding cannot block its event loop."""

    def __init__(self, log: KafkaLog, kind: Any, **options: object) -> None:
        self._log = log
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._client = self._portal.call(
                lambda: kind(**log.options, request_timeout_ms=_REQUEST_TIMEOUT_MS, **options)
            )
            stack.callback(self._stop_quietly)
            try:
                self.call(self._client.start)
            except ServiceError as error:
                if cause := self._portal.call(connection_problem, log.options):
                    raise self._unusable(cause) from error
                raise
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def call(self, action: Callable[[], Awaitable[T]]) -> T:
        async def bounded() -> T:
            with anyio.fail_after(_TIMEOUT_S):
                return await action()

        try:
            return self._portal.call(bounded)
        except _FAILURES as error:
            raise self._unusable(str(error) or "no answer") from error

    def _unusable(self, cause: str) -> ServiceError:
        return ServiceError(f"Kafka at {self._log.options['bootstrap_servers']} cannot be used: {cause}")

    def _stop_quietly(self) -> None:
        with suppress(*_FAILURES):
            self._portal.call(self._stop)

    async def _stop(self) -> None:
        with anyio.move_on_after(3):
            await (self._client.close() if isinstance(self, _Admin) else self._client.stop())


class _Admin(_Client):
    async def ensure_topic(self) -> None:
        admin, topic = self._client, self._log.topic
        if topic in await admin.list_topics():
            (described,) = await admin.describe_topics([topic])
            if len(described["partitions"]) < PARTITIONS:
                raise ServiceError(f"the Kafka topic {topic} needs {PARTITIONS} partitions")
            return
        options = {
            "max.message.bytes": str(_MAX_BATCH_BYTES),
            "message.timestamp.type": "LogAppendTime",
            "retention.ms": str(round(self._log.retention_hours * 3_600_000)),
        }
        copies = min(len((await admin.describe_cluster())["brokers"]), 3)
        reply = await admin.create_topics([NewTopic(topic, PARTITIONS, copies, topic_configs=options)])
        code = reply.topic_errors[0][1]
        if code not in (0, TopicAlreadyExistsError.errno):
            raise for_code(code)(f"creating the topic {topic}")

    async def delete_all(self) -> None:
        to_the_end = RecordsToDelete(before_offset=-1)
        parts = [TopicPartition(self._log.topic, partition) for partition in range(PARTITIONS)]
        await self._client.delete_records(dict.fromkeys(parts, to_the_end))


class _KafkaWriter(_Client):
    def append(self, drone: str, message: bytes) -> None:
        send = self._client.send_and_wait
        self.call(lambda: send(self._log.topic, message, drone.encode(), partition_of(drone)))


class _KafkaReader(_Client):
    """Joins no consumer group, because offsets must be stored in Redis together with their effects."""

    def __init__(self, log: KafkaLog) -> None:
        options = {"enable_auto_commit": False, "auto_offset_reset": "earliest", "fetch_max_bytes": 2**23}
        # At the default of 1 MiB, a live drone waits for seconds behind a flood in its partition.
        options["max_partition_fetch_bytes"] = options["fetch_max_bytes"]
        super().__init__(log, AIOKafkaConsumer, fetch_max_wait_ms=200, **options)
        self._parts: list[TopicPartition] = []
        self._heard_at = time.monotonic()

    def follow(self, after: Mapping[int, LogPosition | None]) -> None:
        places = {TopicPartition(self._log.topic, partition): at for partition, at in after.items()}
        self._parts = list(places)
        if places:
            self.call(lambda: self._follow(places))

    def read(self, timeout_s: float) -> list[Record]:
        if not self._parts:
            time.sleep(timeout_s)
            return []
        batches = self.call(lambda: self._client.getmany(timeout_ms=round(timeout_s * 1000)))
        if batches:
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > _QUIET_S:
            self.call(lambda: self._client.end_offsets(self._parts))
            self._heard_at = time.monotonic()
        return [
            Record(
                entry.partition,
                LogPosition(entry.offset, entry.timestamp / 1000),
                (entry.key or b"").decode(errors="replace"),
                entry.value or b"",
            )
            for entries in batches.values()
            for entry in entries
        ]

    def until_end(self, part: TopicPartition, first: int) -> Generator[Record]:
        async def seek() -> tuple[int, int]:
            self._client.assign([part])
            start = max(first, (await self._client.beginning_offsets([part]))[part])
            self._client.seek(part, start)
            return start, (await self._client.end_offsets([part]))[part]

        self._parts = [part]
        position, end = self.call(seek)
        while position < end:
            if not (records := self.read(_REQUEST_TIMEOUT_MS / 1000)):
                raise self._unusable("no answer")
            yield from records
            position = records[-1].place.offset + 1

    async def _follow(self, places: dict[TopicPartition, LogPosition | None]) -> None:
        self._client.assign(list(places))
        if not (known := {part: at for part, at in places.items() if at}):
            return
        # A broker that lost its newest records gives their offsets to others, which must not be skipped.
        ends = await self._client.end_offsets(list(known))
        times_ms = {part: round(at.arrived_at * 1000) + 1 for part, at in known.items()}
        found = await self._client.offsets_for_times(times_ms)
        for part, at in known.items():
            self._client.seek(part, min(at.offset + 1, found[part].offset if found[part] else ends[part]))
