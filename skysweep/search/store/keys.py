"""The name of everything that Skysweep keeps in Redis, but for the packet log's own streams."""

from hashlib import sha256

from skysweep.footage.transport.messages import Recording

PREFIX = "skysweep:"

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
AREAS = "skysweep:areas"
LAST_AREA = "skysweep:areas:last-id"
COVERAGE_TILES = "skysweep:coverage:tiles"
COVERAGE_NEWEST = "skysweep:coverage:newest"
FOOTAGE = "skysweep:footage"
FOOTAGE_FILES = "skysweep:footage:files"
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
TOKENS = "skysweep:server:tokens"
ERRORS = "skysweep:server:errors"
EARLIER_SEARCH = "skysweep:server:earlier-search"
REVIEW = "skysweep:server:review"
HANDOFF_FAILURES = "skysweep:server:handoff:failing"
HANDOFF_SEQUENCE = "skysweep:server:handoff:sequence"
SOURCES = "skysweep:sources"
SOURCE_STATUS = "skysweep:sources:status"
HEARTBEAT_PREFIX = "skysweep:server:heartbeat:"
LOG_INDEX_PREFIX = "skysweep:log:index:"

SERVER_PREFIXES = "skysweep:server:", "skysweep:log:", SOURCES
"""Keys with these prefixes belong to the server, and outlive an operation."""
FRAMEWORK = FORMAT, EVENTS, OPERATION


def is_content(key: bytes) -> bool:
    """Whether the key holds something that was found, searched or entered, and so belongs in an archive."""
    name = key.decode(errors="replace")
    return name.startswith(PREFIX) and not name.startswith(SERVER_PREFIXES) and name not in FRAMEWORK


def staged(key: bytes) -> bytes:
    return b"skysweep:server:restoring:" + key


def due(examination: str) -> str:
    return f"skysweep:due:{examination}"


def coverage_block(x: int, y: int) -> str:
    return f"skysweep:coverage:block:{x}:{y}"


def deliveries(address: str) -> str:
    """The address is hashed, because a webhook's may hold a secret."""
    return f"skysweep:server:handoff:sent:{sha256(address.encode()).hexdigest()[:16]}"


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


def pixel_tracks(recording: Recording, session: int) -> str:
    return f"skysweep:followers:{session}:{recording.key}:{recording.drone}"


def glimpse(run: str, slot: int) -> str:
    return f"{GLIMPSE_PREFIX}{slot}:{run}"


def heartbeat(actor: int) -> str:
    return f"{HEARTBEAT_PREFIX}{actor}"


def history(incident: int) -> str:
    return f"skysweep:history:{incident}"


def undo(incident: int) -> str:
    return f"skysweep:undo:{incident}"


def page(operation_id: str, snapshot: str) -> str:
    return f"skysweep:server:page:{operation_id}:{snapshot}"
