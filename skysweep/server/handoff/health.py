"""Which receivers are failing, for `status`."""

from typing import Any

FAILING = "skysweep:server:handoff:failing"


def alarms(redis: Any) -> list[tuple[str, str]]:
    """A name and a message for each TAK server or webhook that cannot be reached."""
    return [("handoff_failing", message.decode()) for message in sorted(redis.hvals(FAILING))]
