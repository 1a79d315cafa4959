"""One drone's unsent messages, a file each, in the order that they must reach the log."""

import hashlib
from collections import deque
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from skysweep.core.disk import FULL_BYTES, VIDEO_LEAVES_BYTES, free_bytes
from skysweep.core.errors import ServiceError
from skysweep.core.files import PARTIAL_PREFIX, replacing, write_private

FORMAT_VERSION = 1

_BLOCK_BYTES = 4096
_ALWAYS_ALLOWED_BYTES = 64 * 2**20


def drone_digest(drone: str) -> str:
    """Stands for a drone's id in file names and accounts, where its own text could mean something."""
    return hashlib.sha256(drone.encode()).hexdigest()[:16]


def empty_spools(data_dir: Path) -> None:
    """Delete every waiting message. A sender that is running passes over those that have gone."""
    for pattern in "*/[0-9]*", "*/partial", f"*/{PARTIAL_PREFIX}*":
        for file in (data_dir / "spool").glob(pattern):
            file.unlink(missing_ok=True)


class Spool:
    """Takes over the messages that an earlier process left. One thread at a time may use it."""

    def __init__(self, data_dir: Path, drone: str, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
        self.folder, self._lock = _claim(data_dir / "spool", drone)
        marker = self.folder / "format"
        if not marker.exists():
            write_private(marker, f"{FORMAT_VERSION}\n")
        if (version := marker.read_text(errors="replace").strip()) != str(FORMAT_VERSION):
            self.close()
            raise ServiceError(
                f"the spool {self.folder} has format version {version:.20}, and this Skysweep reads "
                f"{FORMAT_VERSION}: upgrade Skysweep, or move the folder away"
            )
        for partial in self.folder.glob(f"{PARTIAL_PREFIX}*"):
            partial.unlink(missing_ok=True)
        files = sorted(self.folder.glob("[0-9]" * 12))
        self._waiting = deque((file, _on_disk(file.stat().st_size)) for file in files)
        self._numbers = count(int(files[-1].name) + 1 if files else 0)
        self.size_bytes = sum(size for _, size in self._waiting)

    def __len__(self) -> int:
        return len(self._waiting)

    def push(self, message: bytes) -> int:
        """Add a message, and return how many were lost for want of room: the oldest first."""
        dropped, size = 0, _on_disk(len(message))
        room_bytes = self.size_bytes + free_bytes(self.folder)
        small_bytes = min(_ALWAYS_ALLOWED_BYTES, room_bytes - FULL_BYTES)
        limit_bytes = min(self.limit_bytes, max(room_bytes - VIDEO_LEAVES_BYTES, small_bytes))
        while self._waiting and self.size_bytes + size > limit_bytes:
            self.discard(self._waiting[0][0])
            dropped += 1
        if size > room_bytes - FULL_BYTES:  # What is left of the disk is for the incidents.
            return dropped + 1
        path = self.folder / f"{next(self._numbers):012}"
        with replacing(path, durable=False) as file:  # Live video must not wait for the disk.
            file.write(message)
        self._waiting.append((path, size))
        self.size_bytes += size
        return dropped

    def oldest(self) -> Path:
        return self._waiting[0][0]

    def discard(self, file: Path) -> None:
        """Remove what `oldest` gave, unless `push` has dropped it since."""
        if self._waiting and self._waiting[0][0] == file:
            self.size_bytes -= self._waiting.popleft()[1]
            file.unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.release()


def _on_disk(size_bytes: int) -> int:
    return -(-size_bytes // _BLOCK_BYTES) * _BLOCK_BYTES


def _claim(parent: Path, drone: str) -> tuple[Path, BaseFileLock]:
    """Locks the drone's first free folder, since two lenses of one aircraft may be sent at once."""
    parent.mkdir(0o700, exist_ok=True)
    for slot in count():
        folder = parent / f"{drone_digest(drone)}-{slot}"
        folder.mkdir(exist_ok=True)
        lock = FileLock(folder / "lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return folder, lock
