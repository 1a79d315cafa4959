"""Reads and writes incidents inside a transaction, and keeps their indexes and events in step."""

from collections.abc import Sequence

from skysweep.core.errors import MissingError
from skysweep.geo.earth import Position, wrap_deg
from skysweep.search.incidents.examination import WANTED, wait_score
from skysweep.search.incidents.feature import feature_rank, to_feature
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.records import encode
from skysweep.search.incidents.track import SEEMS_TO_MOVE
from skysweep.search.store import keys
from skysweep.search.store.events import queue_event
from skysweep.search.store.section import Batch, queue_commands
from skysweep.search.store.transaction import Transaction

_MOST_ARGUMENTS = 3000
"""This keeps pairs and triples whole, and is well within what Lua can unpack."""


def new_id(transaction: Transaction) -> int:
    """The id is taken outside the transaction, or every new incident would conflict with every other."""
    return int(transaction.call("INCR", keys.LAST_ID))


def index_point(position: Position) -> tuple[float, float]:
    """Longitude and latitude for a geo-index. Redis accepts a longitude of 180, but misplaces it."""
    return wrap_deg(float(position.longitude)), float(position.latitude)


def read_incident(transaction: Transaction, number: int) -> Incident:
    """Follow merges from `number` to the incident that exists now."""
    field = str(number).encode()
    while field:
        record, field = transaction.read(("HGET", keys.INCIDENTS, field), ("HGET", keys.MERGED, field))
        if record:
            return Incident.decode(record)
    raise MissingError(f"there is no incident {number}")


def queue_records(batch: Batch, stored: Sequence[Incident], published: Sequence[Incident]) -> None:
    """The feature of each `published` incident is encoded once, here, so that queries only copy text."""
    features: list[int | bytes] = []
    ranks: list[float] = []
    for incident in published:
        incident.revision += 1
        feature = to_feature(incident)
        features += incident.id, (text := encode(feature))
        ranks += feature_rank(feature), incident.id
        queue_event(batch, "incident", text)
    _queue_all(
        batch, ("HSET", keys.INCIDENTS), [part for each in stored for part in (each.id, each.encode())]
    )
    _queue_all(batch, ("HSET", keys.FEATURES), features)
    _queue_all(batch, ("ZADD", keys.RANKS), ranks)


def queue_places(batch: Batch, incidents: Sequence[Incident]) -> None:
    markers: list[float] = []
    tracked: list[float] = []
    moving: list[float] = []
    still: list[int] = []
    for incident in incidents:
        if incident.place:
            markers += *index_point(incident.place.position), incident.id
        tracks = [run.track for run in incident.runs if run.track]
        # A coarse position would match everyone near, so only tracks are indexed for merging.
        entry = (
            (*index_point(incident.measured.position), incident.id) if tracks and incident.measured else ()
        )
        tracked += entry
        if any(track.moving > SEEMS_TO_MOVE for track in tracks):
            moving += entry
        else:
            still.append(incident.id)
    _queue_all(batch, ("GEOADD", keys.PLACES), markers)
    _queue_all(batch, ("GEOADD", keys.GEO), tracked)
    _queue_all(batch, ("GEOADD", keys.GEO_MOVING), moving)
    _queue_all(batch, ("ZREM", keys.GEO_MOVING), still)


def queue_examinations(batch: Batch, incidents: Sequence[Incident]) -> None:
    """Put those that are due a second opinion or a posture in line for it."""
    for queue, wanting in WANTED.items():
        due = [
            part
            for each in incidents
            if (runs := wanting(each))
            for part in (wait_score(each, queue, runs), each.id)
        ]
        _queue_all(batch, ("ZADD", keys.due(queue), "GT"), due)


def queue_homes(batch: Batch, incident: Incident) -> None:
    """Record which incident holds these unlocated runs, since they cannot be found by position."""
    pairs = [part for run in incident.runs if run.track is None for part in (run.key, incident.id)]
    _queue_all(batch, ("HSET", keys.HOMES), pairs)


def queue_edited(batch: Batch, incident: Incident) -> None:
    queue_commands(
        batch,
        ("SADD", keys.REVIEWED, incident.id),
        ("SREM" if incident.status in ("new", "dismissed") else "SADD", keys.CONFIRMED, incident.id),
        # An undo may have taken its position away, or brought it back from a merge.
        *(("ZREM", index, incident.id) for index in (keys.PLACES, keys.GEO)),
        ("HDEL", keys.MERGED, incident.id),
    )
    queue_homes(batch, incident)
    queue_records(batch, [incident], [incident])
    queue_places(batch, [incident])
    queue_examinations(batch, [incident])


def queue_removal(batch: Batch, gone: int, into: int) -> None:
    """Leave only a pointer from an incident's number to the one that has its runs."""
    queue_commands(
        batch,
        *(("HDEL", table, gone) for table in (keys.INCIDENTS, keys.FEATURES)),
        *(("ZREM", index, gone) for index in (keys.GEO, keys.GEO_MOVING, keys.PLACES, keys.RANKS)),
        *(("SREM", index, gone) for index in (keys.REVIEWED, keys.CONFIRMED)),
        ("HSET", keys.MERGED, gone, into),
    )
    queue_event(batch, "merged", {"id": gone, "into": into})


def _queue_all(batch: Batch, command: tuple[str, ...], arguments: Sequence[object]) -> None:
    for at in range(0, len(arguments), _MOST_ARGUMENTS):
        queue_commands(batch, (*command, *arguments[at : at + _MOST_ARGUMENTS]))
