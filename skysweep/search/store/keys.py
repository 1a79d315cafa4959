"""The names of everything that an operation keeps in Redis. docs/storage.md describes each."""

from skysweep.footage.transport.messages import Recording

FORMAT_VERSION = 1

FORMAT = "skysweep:format"
INCIDENTS = "skysweep:incidents"
PICTURES = "skysweep:pictures"
GEO = "skysweep:geo"
GEO_MOVING = "skysweep:geo:moving"
FEATURES = "skysweep:features"
PLACES = "skysweep:places"
RANKS = "skysweep:ranks"
REVIEWED = "skysweep:reviewed"
CONFIRMED = "skysweep:confirmed"
MERGED = "skysweep:merged"
HOMES = "skysweep:homes"
REQUESTS = "skysweep:requests"
LAST_ID = "skysweep:last-id"
EDITIONS = "skysweep:editions"
NOT_ANALYSED = "skysweep:not-analysed"
DRONES = "skysweep:drones"
EVENTS = "skysweep:events"
OPERATION = "skysweep:operation"
DUE_OPINIONS = "skysweep:due:opinions"
DUE_POSTURES = "skysweep:due:postures"
GLIMPSE_PREFIX = "skysweep:glimpse:"
PAGES = "skysweep:server:pages"
WAITING_MS = "skysweep:deferred"
LOST = "skysweep:lost"
CURSORS = "skysweep:cursors"
STATS = "skysweep:stats"
ACTORS = "skysweep:server:actors"
OWNERS = "skysweep:server:owners"
ACTIVITY = "skysweep:server:activity"
CRASHES = "skysweep:server:crashes"
CLAIMS = "skysweep:server:claims"
TRITONS = "skysweep:server:tritons"
HEARTBEAT_PREFIX = "skysweep:server:heartbeat:"
LOG_INDEX_PREFIX = "skysweep:log:index:"


def backlog(drone: str) -> str:
    return f"skysweep:deferred:{drone}"


def latency(kind: str) -> str:
    return f"skysweep:latency:{kind}"


def offsets(log_name: str) -> str:
    return f"skysweep:log:offsets:{log_name}"


def log_index(log_name: str, drone: str, recording_id: str) -> str:
    return f"{LOG_INDEX_PREFIX}{log_name}:{recording_id}:{drone}"


def recording_field(recording_id: str, drone: str) -> str:
    """A recording's field in `CURSORS`, `EDITIONS` and `NOT_ANALYSED`."""
    return f"{recording_id}\n{drone}"


def looks(recording: Recording, video_time_s: float) -> str:
    """A set for each 100 s is small enough for Redis to keep in four bytes a look."""
    return f"skysweep:looks:{int(video_time_s // 100)}:{recording.key}:{recording.drone}"


def followers(recording: Recording, lane: int) -> str:
    return f"skysweep:followers:{lane}:{recording.key}:{recording.drone}"


def glimpse(run: str, slot: int) -> str:
    return f"{GLIMPSE_PREFIX}{slot}:{run}"


def heartbeat(actor: int) -> str:
    return f"{HEARTBEAT_PREFIX}{actor}"


def history(incident: int) -> str:
    return f"skysweep:history:{incident}"


def undo(incident: int) -> str:
    return f"skysweep:undo:{incident}"


def page(snapshot: str) -> str:
    return f"skysweep:server:page:{snapshot}"
