"""Slows the guessing of tokens, without locking out anyone who is at work."""

import time

from cachetools import FIFOCache

MAX_WRONG = 10
WINDOW_S = 60

_MAX_REMEMBERED = 10_000


class Attempts:
    """Counts different wrong tokens by address, so a page that repeats a revoked one counts once."""

    def __init__(self) -> None:
        self._wrong: FIFOCache[str, dict[str, float]] = FIFOCache(_MAX_REMEMBERED)
        self._right: FIFOCache[tuple[str, str], None] = FIFOCache(_MAX_REMEMBERED)

    def allows(self, address: str, hashed: str) -> bool:
        """A token that has worked from an address may always be tried from there."""
        return (address, hashed) in self._right or len(self._recent(address)) < MAX_WRONG

    def note(self, address: str, hashed: str, right: bool) -> None:
        if right:
            self._right[address, hashed] = None
        else:
            self._wrong[address] = {hashed: time.monotonic(), **self._recent(address)}

    def _recent(self, address: str) -> dict[str, float]:
        since = time.monotonic() - WINDOW_S
        return {hashed: at for hashed, at in self._wrong.get(address, {}).items() if at > since}
