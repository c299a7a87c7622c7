"""The temporary folder of a command that reads files."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from recallwatch.errors import RecallwatchError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Windows cannot delete a file that is still mapped, which must not cost anyone their result.
    with TemporaryDirectory(prefix="recallwatch-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def room_in(scratch: Path) -> Iterator[None]:
    """Names the cause if the disk is full. It is for work that writes nowhere else."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RecallwatchError(
            f"{scratch.parent} cannot be written: {error.strerror}; set TMPDIR to a folder with room"
        ) from None


def spooled(blocks: Iterable[bytes], scratch: Path) -> Path:
    with room_in(scratch), NamedTemporaryFile(dir=scratch, delete=False) as copy:
        copy.writelines(blocks)
    return Path(copy.name)
