"""What a command does to its own process, and a library must not."""

import atexit
import ctypes
import errno
import gc
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recallwatch.errors import RecallwatchError

_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP")  # Windows lacks the last
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's numbers for these settings


def tune_process() -> None:
    """To be called before the heavy imports."""
    # Neither a pool of maths threads nor a second allocator is of use here, and both cost memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Collections would take a fifth of the start-up time, and the one at the exit is the longest.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # By default glibc gives each batch's arrays back to the system, which has to clear them for the next.
    if platform.libc_ver()[0] == "glibc":
        for setting, value in {_TRIM_THRESHOLD: 64 << 20, _MMAP_THRESHOLD: 32 << 20, _ARENA_MAX: 1}.items():
            ctypes.CDLL(None).mallopt(setting, value)


@contextmanager
def tidy_endings() -> Iterator[None]:
    """A signal ends the command by an exception, so that its temporary files are removed."""
    numbers = [getattr(signal, name) for name in _ENDINGS if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    handlers = {number: signal.signal(number, lambda number, _: sys.exit(128 + number)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def writing_output() -> Iterator[None]:
    """Names the cause if standard output cannot take what is written. Click sees to a closed pipe."""
    if sys.stdout is None:
        raise RecallwatchError("standard output is closed")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        # Python would try the rest again as it ends, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise RecallwatchError(f"the output cannot be written: {error.strerror}") from None


def print_account(text: str) -> None:
    """The work is done by now, so a character that the terminal lacks must not fail the command."""
    with writing_output():
        print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
