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


def looks(recording: Recording, video_time_s: float) -> str:
    """A set for each 100 s is small enough for Redis to keep in four bytes a look."""
    return f"skysweep:looks:{int(video_time_s // 100)}:{recording.key}:{recording.drone}"


def followers(recording: Recording, lane: int) -> str:
    return f"skysweep:followers:{lane}:{recording.key}:{recording.drone}"


def glimpse(run: str, slot: int) -> str:
    return f"{GLIMPSE_PREFIX}{slot}:{run}"


def heartbeat(actor: int) -> str:
    return f"skysweep:server:heartbeat:{actor}"


def history(incident: int) -> str:
    return f"skysweep:history:{incident}"


def undo(incident: int) -> str:
    return f"skysweep:undo:{incident}"


def page(snapshot: str) -> str:
    return f"skysweep:server:page:{snapshot}"
