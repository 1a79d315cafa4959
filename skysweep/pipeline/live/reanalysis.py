"""Lets a file's new edition take over from the last, and find the last one's sightings in its own frames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skysweep.footage.transport.messages import Chunk, Recording
from skysweep.pipeline.analysis.picker import SAME_FRAME_S
from skysweep.pipeline.analysis.recording import Frame
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.search.incidents.run import BestSighting
from skysweep.search.media.crops import crop_picture
from skysweep.search.store import keys
from skysweep.search.store.backlog import LOST, decode_segment
from skysweep.search.store.editions import Edition, decode_edition, decode_hole, edition_field, queue_edition
from skysweep.search.store.stats import Stats
from skysweep.search.store.store import decode_drone, queue_drone
from skysweep.search.store.transaction import Transaction, transact
from skysweep.vision.boxes import areas, intersections

_SAME_BOX_OVERLAP = 0.4
"""Of their union. The editions may detect at different scales, and so box one person a little differently."""


class EarlierRun(NamedTuple):
    incident: int
    key: str
    best: BestSighting


def admit_edition(redis: Any, chunk: Chunk, is_known: bool) -> bool:
    """Whether the chunk's edition is the one that counts. One that is not yet known may become it."""
    recording = chunk.recording
    field = edition_field(recording.id, recording.drone)

    def attempt(transaction: Transaction) -> bool:
        current = decode_edition(*transaction.read(("HGET", keys.EDITIONS, field)))
        if current is None or current.name != recording.edition:
            if current and (is_known or recording.telemetry_grade < current.telemetry_grade):
                return False
            # An analysis by release 0.2 has no edition, but has left its looks.
            unnamed = keys.looks(recording.model_copy(update={"edition": ""}), 0)
            number = current.number + 1 if current else transaction.read(("EXISTS", unnamed))[0]
            current = Edition(recording.edition, recording.telemetry_grade, number)
            _forget_holes(transaction, recording)
        current.is_sent |= chunk.last
        queue_edition(transaction.pipe, recording, current)
        return True

    return transact(redis, attempt)


def _forget_holes(transaction: Transaction, recording: Recording) -> None:
    """The new edition covers what the last one lost, and reports its own holes."""
    pipe, drone, field = transaction.pipe, recording.drone, edition_field(recording.id, recording.drone)
    hole = decode_hole(*transaction.read(("HGET", keys.NOT_ANALYSED, field)))
    pipe.hdel(keys.NOT_ANALYSED, field, edition_field(f"/{recording.source}", drone))
    if hole and hole.lost_s:
        stored, lost = transaction.read(("HGET", keys.DRONES, drone), ("LRANGE", LOST, 0, -1))
        for record in lost:
            if ((stretch := decode_segment(record)).recording, stretch.drone) == (recording.id, drone):
                pipe.lrem(LOST, 1, record)
        state, stats = decode_drone(drone, stored), Stats()
        state.gap_s = max(state.gap_s - hole.lost_s, 0)
        queue_drone(pipe, state)
        stats.add(drone, "lost", -hole.lost_s)
        stats.queue(pipe)


def earlier_runs(redis: Any, recording: Recording) -> list[EarlierRun]:
    """Those that earlier editions of the recording left. A first edition has none."""
    field = edition_field(recording.id, recording.drone)
    if not (recording.edition and (edition := decode_edition(redis.hget(keys.EDITIONS, field)))):
        return []
    records = (record for _, record in redis.hscan_iter(keys.INCIDENTS, count=2000)) if edition.number else ()
    found = {
        run.key: EarlierRun(incident.id, run.key, run.best)
        for incident in (Incident.decode(each) for each in records if recording.id.encode() in each)
        for run in incident.runs
        if (run.recording, run.drones[0]) == (recording.id, recording.drone) and run.edition != edition.name
    }
    return sorted(found.values(), key=lambda each: each.incident)


def with_earlier_runs(look: Look, frame: Frame, earlier: Sequence[EarlierRun]) -> Look:
    """Each run whose best sighting was in this frame is tied to the same box, which is added if need be."""
    sightings = list(look.sightings)
    for run in (each for each in earlier if abs(each.best.video_time_s - look.video_time_s) < SAME_FRAME_S):
        old = np.array([run.best.box], np.float32)
        boxes = np.array([each.box for each in sightings], np.float32).reshape(-1, 4)
        shared = intersections(old, boxes)[0]
        overlaps = shared / (areas(old) + areas(boxes) - shared)
        if overlaps.max(initial=0) >= _SAME_BOX_OVERLAP:
            index = int(overlaps.argmax())
        else:
            centre = np.array(run.best.box, np.float64).reshape(2, 2).mean(0, keepdims=True)
            fix = frame.view.locate(centre)[0] if frame.view else None
            index = len(sightings)
            sightings.append(
                Sighting(run.best.box, run.best.score, fix, crop_picture(frame.image, run.best.box))
            )
        replaces = (*sightings[index].replaces, (run.incident, run.key))
        sightings[index] = replace(sightings[index], replaces=replaces)
    return replace(look, sightings=sightings)
