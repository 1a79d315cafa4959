"""Runs ingest in the test's own thread, against a real Redis."""

from contextlib import closing, contextmanager
from unittest.mock import patch

from skysweep.incidents.incident import feature_collection
from skysweep.pipeline.backends import open_log
from skysweep.pipeline.backlog import deferred_seconds
from skysweep.pipeline.ingest import Ingest
from skysweep.pipeline.leases import Leases
from skysweep.pipeline.turns import Turn
from skysweep.pipeline.watch import Watch
from skysweep.settings.ingest import IngestSettings
from skysweep.transport.messages import encode

STEADY = IngestSettings(late_s=1e9, spare_looks=False)


def send(settings, messages):
    with closing(open_log(settings).writer()) as writer:
        for message in messages:
            writer.append(message.drone, encode(message))


@contextmanager
def ingesting(store, tools, deferred=lambda chunk: False):
    """Defers just the chosen chunks, and those up to the next keyframe, however slow the machine is."""
    leases = Leases(store.redis, 0)
    lacks_poses = Watch._lacks_poses
    with (
        patch.object(tools, "settings", tools.settings.model_copy(update={"ingest": STEADY})),
        patch("skysweep.pipeline.leases.LEASE_S", 1e9),
        patch("skysweep.pipeline.ingest._READ_EVERY_S", -1),
        patch.object(Turn, "may_start", lambda *_: True),
        patch.object(
            Watch, "_lacks_poses", lambda watch, chunk: deferred(chunk) or lacks_poses(watch, chunk)
        ),
        closing(Ingest(open_log(tools.settings), store, tools, leases)) as ingest,
    ):
        try:
            yield ingest
        finally:
            leases.leave()


def work_off(ingest, store):
    """Until the log and the backlog are empty."""
    while True:
        ingest.step(0.001)
        if ingest.is_idle:
            ingest.commit()
            if not deferred_seconds(store.redis):
                return feature_collection(store.incidents())


def drain(store, tools, **options):
    with ingesting(store, tools, **options) as ingest:
        return work_off(ingest, store)
