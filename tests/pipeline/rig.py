"""Runs ingest in the test's own thread, against a real Redis."""

from contextlib import closing, contextmanager
from unittest.mock import patch

from skysweep.core.settings.ingest import IngestSettings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.messages import encode
from skysweep.pipeline.live.admission import AdmissionControl
from skysweep.pipeline.live.consumer import Consumer
from skysweep.pipeline.live.drone_state import DroneState
from skysweep.pipeline.live.leases import Leases
from skysweep.search.incidents.feature import feature_collection

STEADY = IngestSettings(late_s=1e9, spare_looks=False)


def send(settings, messages):
    with closing(open_log(settings).writer()) as writer:
        for message in messages:
            writer.append(message.drone, encode(message))


@contextmanager
def ingesting(store, models, deferred=lambda chunk: False):
    """Defers just the chosen chunks, and those up to the next keyframe, however slow the machine is."""
    leases = Leases(store, 0)
    lacks_poses = DroneState._lacks_poses
    with (
        patch.object(models, "settings", models.settings.model_copy(update={"ingest": STEADY})),
        patch("skysweep.pipeline.live.leases.LEASE_S", 1e9),
        patch("skysweep.search.store.leases.LEASE_S", 1e9),
        patch("skysweep.pipeline.live.consumer._READ_EVERY_S", -1),
        patch.object(AdmissionControl, "may_start", lambda *_: True),
        patch.object(
            DroneState, "_lacks_poses", lambda watch, chunk: deferred(chunk) or lacks_poses(watch, chunk)
        ),
        closing(Consumer(open_log(models.settings), store, models, leases)) as consumer,
    ):
        try:
            yield consumer
        finally:
            leases.leave()


def work_off(consumer, store):
    """Until the log and the backlog are empty."""
    while True:
        consumer.step(0.001)
        if consumer.is_idle:
            consumer.commit()
            if not store.backlog.waiting_s():
                return feature_collection(store.incidents())


def drain(store, models, **options):
    with ingesting(store, models, **options) as consumer:
        return work_off(consumer, store)
