"""One process to a state folder. The system lifts the lock however the process ends."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.runtime.single.database import unusable


def lock_folder(folder: Path) -> BinaryIO:
    """Closing the result unlocks it."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"state_dir: {folder} is not a folder")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = (folder / "lock").open("ab")
    except OSError as error:
        raise unusable(folder, error) from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise RecallwatchError(
            f"{folder} is locked: another recallwatch is using it. Stop that one, or use another state_dir"
        ) from None
    return file
