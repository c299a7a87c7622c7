"""`recallwatch run`: the daemon as a process."""

import gc
import logging
import signal
import sys
from collections.abc import Collection
from pathlib import Path

from recallwatch.config.loading.file import load_settings, require_daemon_settings
from recallwatch.config.root import Settings
from recallwatch.errors import RecallwatchError
from recallwatch.runtime.daemon import Daemon
from recallwatch.runtime.logs import start_logging
from recallwatch.runtime.state.fingerprint import accepted_keys

log = logging.getLogger(__name__)

_SECONDS_UNTIL_A_THREAD_YIELDS = 0.0005


def run_daemon(config: Path, accept: Collection[str], read_again: Collection[str] = ()) -> None:
    def load() -> Settings:
        settings = load_settings(config)
        require_daemon_settings(settings)
        return settings

    settings = load()
    daemon = Daemon(settings, accepted=accepted_keys(settings, accept, read_again))
    start_logging(daemon.settings.log)
    signal.signal(signal.SIGHUP, lambda *_: daemon.reload(load))
    try:
        run_until_signalled(daemon)
    except RecallwatchError as error:
        log.error("%s", error)
        sys.exit(error.exit_status)


def run_until_signalled(daemon: Daemon) -> None:
    def stop(*_: object) -> None:
        if not daemon.is_running:
            sys.exit(0)
        daemon.stop()

    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, stop)
    gc.freeze()  # what was imported need never be searched for cycles again
    # The reading loop gives up the interpreter's lock thousands of times for each batch. While a monitor is
    # being scored, it would wait the default 5 ms each time to get it back.
    sys.setswitchinterval(_SECONDS_UNTIL_A_THREAD_YIELDS)
    daemon.run()
