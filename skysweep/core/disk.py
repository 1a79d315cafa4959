"""Keeps some of the data folder's disk in reserve, so that incidents can be edited after it has filled."""

import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path

VIDEO_LEAVES_BYTES = 512 * 2**20
"""Video and clips leave this much free: Redis shares the disk, and the incidents matter more."""
FULL_BYTES = 32 * 2**20
"""With less than this free, the disk counts as full."""

_RESERVE_BYTES = 128 * 2**20
_STEP_BYTES = 8 * 2**20
"""The reserve is freed in steps, so that whatever filled the disk cannot take all of it at once."""

logger = logging.getLogger(__name__)


def free_bytes(folder: Path) -> int:
    """The free space on the disk of `folder`, which need not exist yet."""
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def full_disk_problem(folder: Path) -> str | None:
    """What to tell the operator, if the disk is full."""
    if free_bytes(folder) >= FULL_BYTES:
        return None
    return f"the disk of {folder} is full: free some space, or archive the operation to another disk"


def keep_reserve(folder: Path) -> None:
    """Free a step of the reserve if the disk is running out, or take the reserve again once there is room."""
    reserve, free = folder / "reserve", free_bytes(folder)
    held = reserve.stat().st_size if reserve.exists() else 0
    if held and free < _STEP_BYTES / 2:
        os.truncate(reserve, max(held - _STEP_BYTES, 0))
        logger.warning("%s", full_disk_problem(folder))
    elif (wanted := min(_RESERVE_BYTES - held, free - 2 * FULL_BYTES)) >= _STEP_BYTES:
        # Random bytes, since a disk that compresses would reserve nothing for zeros.
        with suppress(OSError), reserve.open("ab") as file:  # A disk that fills meanwhile is seen next time.
            file.writelines(os.urandom(_STEP_BYTES) for _ in range(wanted // _STEP_BYTES))
