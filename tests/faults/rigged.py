"""The real command, in a process whose clock can be made to jump and whose disk can be filled."""

import os
import resource
import subprocess
import sys
import time
from functools import lru_cache
from pathlib import Path

RIGGED = [sys.executable, __file__]
_JUMP = "clock-jump"


def jump_clock(daemon, milliseconds):
    """From now on, and across restarts, its wall clock is this far off."""
    draft = daemon.directory / "draft"
    draft.write_text(str(milliseconds))
    draft.replace(daemon.directory / _JUMP)


def fill_disk(daemon):
    """Until it is restarted, the system refuses its every write to a file."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, 0))


def main():
    # The log goes through a pipe, which a full disk does not stop.
    logger = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(logger.stdin.fileno(), stream.fileno())

    jump, real = Path(sys.argv[sys.argv.index("--config") + 1]).with_name(_JUMP), time.time_ns

    @lru_cache(1)  # The Kafka client asks for the time all the time.
    def error(_tenth_of_a_second):
        return int(jump.read_text()) * 10**6 if jump.exists() else 0

    time.time_ns = lambda: real() + error(real() // 10**8)
    time.time = lambda: time.time_ns() / 1e9

    from recallwatch.cli import main as recallwatch
    from recallwatch.runtime import schedule
    from recallwatch.store.join import store

    store._MOST_ROWS_IN_MEMORY = 50  # so that the disk is used under a light load
    # Scoring would take half of the run's time, and only the figures after the faults are checked.
    schedule._HEADLINE = schedule._HEADLINE._replace(pause=1.5)
    schedule._DETAILS = schedule._DETAILS._replace(pause=5)
    recallwatch()


if __name__ == "__main__":
    main()
