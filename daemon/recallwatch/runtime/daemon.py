"""The daemon's loop: it reads and counts, hands out scoring, and publishes what comes back."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pyarrow

from recallwatch.config.reloading import reloaded
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.present.snapshot import DaemonHealth, Snapshot
from recallwatch.runtime.announcer import Announcer
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.replica import Replica
from recallwatch.runtime.http.server import Server
from recallwatch.runtime.schedule import ScoringSchedule
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.single.lock import lock_folder
from recallwatch.runtime.single.worker import SingleWorker
from recallwatch.runtime.worker import MonitorStatus, Worker
from recallwatch.sources.source import LiveSource

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.25
_SHORT_STEP_SECONDS = 0.04
_SECONDS_BETWEEN_SNAPSHOTS = 1
_SECONDS_BETWEEN_TRIMS = 10


class Daemon:
    """`source` and `clock` stand in for Kafka and real time in the demo."""

    def __init__(
        self,
        settings: Settings,
        source: LiveSource | None = None,
        clock: Clock | None = None,
        accepted: Collection[str] = (),
    ) -> None:
        self.settings, self._source, self._accepted = settings, source, accepted
        self._clock = clock or Clock()
        self.is_running = False  # until then, there is nothing to save
        self._stopping = False
        self._load_again: Callable[[], Settings] | None = None
        self._reload_failed = False
        self.listeners: list[Callable[[Snapshot], None]] = [Announcer()]  # each is given every snapshot
        self.server: Server

    def stop(self) -> None:
        """Safe in a signal handler, as `reload` is."""
        self._stopping = True

    def reload(self, load: Callable[[], Settings]) -> None:
        self._load_again = load

    def run(self) -> None:
        """Until `stop`."""
        with ExitStack() as closing:
            lock_folder(self.settings.state_dir).close()  # a second daemon is told of this, not of the port
            self.server = Server(self.settings.http)
            closing.callback(self.server.close)
            log.info("Serving %s, with metrics at %s/metrics", self.server.url, self.server.url.rstrip("/"))
            with _beating(self.server):
                worker = self._start_worker(closing)
            if worker.inbox and self.settings.http.takes_sends:
                self.server.ingest.open(self.settings, worker.inbox, worker.replacements, self._clock)
            self.is_running = True
            self._loop(worker)
            worker.save()
        log.info("Stopped")

    def _start_worker(self, closing: ExitStack) -> Worker:
        if self.settings.cluster:
            return Replica(self.settings, self._clock, closing, self._accepted)
        state = closing.enter_context(StateFolder(self.settings, self._accepted, apart=True))
        return SingleWorker(self.settings, state, self._clock, closing, self._source)

    def _loop(self, worker: Worker) -> None:
        schedule = ScoringSchedule(self.settings.monitors, worker)
        publish_at = trim_at = 0.0
        while not self._stopping:
            self.server.beat()
            statuses, now = worker.statuses(), self._clock()
            is_fresh = schedule.collect()
            is_fresh |= self._reload(schedule, worker)
            schedule.start_due(statuses, now)
            if is_fresh or time.monotonic() >= publish_at:
                self._publish(schedule, statuses, worker.health(), now)
                publish_at = time.monotonic() + _SECONDS_BETWEEN_SNAPSHOTS
            timeout = _SHORT_STEP_SECONDS if schedule.expects_a_result else _STEP_SECONDS
            schedule.counts_changed(worker.step(timeout))
            if time.monotonic() >= trim_at:  # or the allocator keeps the most that any batch ever took
                pyarrow.system_memory_pool().release_unused()
                trim_at = time.monotonic() + _SECONDS_BETWEEN_TRIMS

    def _publish(
        self, schedule: ScoringSchedule, statuses: dict[str, MonitorStatus], health: DaemonHealth, now: int
    ) -> None:
        behind = schedule.behind(statuses, now)
        health = replace(
            health,
            caught_up=not behind,
            monitors_caught_up={name: name not in behind for name in statuses},
            stoppages=(*(one for each in statuses.values() for one in each.stoppages), *schedule.failures),
            reload_failed=self._reload_failed,
            external_url=str(self.settings.http.external_url or "").rstrip("/"),
        )
        snapshot = Snapshot(schedule.snapshots(statuses), health)
        self.server.publish(snapshot)
        self.server.ready = all(statuses[name].is_disputed for name in behind)
        for listener in self.listeners:
            listener(snapshot)

    def _reload(self, schedule: ScoringSchedule, worker: Worker) -> bool:
        load, self._load_again = self._load_again, None
        if load is None:
            return False
        try:
            wanted = load()
            self.settings = reloaded(self.settings, wanted)
        except Exception as error:  # whatever is wrong with the file, the daemon goes on without it
            log.error(
                "Keeping the old settings, because the file could not be reloaded: %s",
                error,
                exc_info=not isinstance(error, UsageError),
            )
            self._reload_failed = True
            return True
        self._reload_failed = False
        schedule.reload(self.settings.monitors)
        worker.reload(self.settings)
        self.server.ingest.reload(self.settings)
        log.info("Reloaded objectives and costs, and the other settings that need no restart")
        if self.settings != wanted:
            log.warning("The file has other changes too, which take effect at the next start")
        return True


@contextmanager
def _beating(server: Server) -> Iterator[None]:
    """Opening a large state after a change of windows can take minutes, and is no sign of being stuck."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(1):
            server.beat()

    threading.Thread(target=beat, name="starting", daemon=True).start()
    try:
        yield
    finally:
        done.set()
