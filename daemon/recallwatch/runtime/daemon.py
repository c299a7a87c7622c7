"""The daemon's loop: count, score, publish."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pyarrow

from recallwatch.config.monitor import Monitor
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.present.snapshot import Snapshot
from recallwatch.runtime.announcer import Announcer
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.replica import Replica
from recallwatch.runtime.http.server import Server
from recallwatch.runtime.refresher import Refresher
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.single.lock import lock_folder
from recallwatch.runtime.single.worker import Single
from recallwatch.runtime.worker import Source, Worker

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.25
_SECONDS_BETWEEN_TRIMS = 10
_RELOADABLE = ("cost", "objectives", "analysis")


class Daemon:
    """`source` and `clock` stand in for Kafka and real time in the demo."""

    def __init__(
        self,
        settings: Settings,
        source: Source | None = None,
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
            self.is_running = True
            self._loop(worker)
            worker.save()
        log.info("Stopped")

    def _start_worker(self, closing: ExitStack) -> Worker:
        if self.settings.cluster:
            return Replica(self.settings, self._clock, closing, self._accepted)
        state = closing.enter_context(StateFolder(self.settings, self._accepted))
        return Single(self.settings, state, self._clock, closing, self._source)

    def _loop(self, worker: Worker) -> None:
        views = worker.views()
        refreshers = {name: Refresher(name, view, len(views)) for name, view in views.items()}
        self._publish(worker, refreshers, force=True)
        trim_at = 0.0
        while not self._stopping:
            self.server.beat()
            if worker.step(_STEP_SECONDS):
                for refresher in refreshers.values():
                    refresher.counts_changed()
            self._publish(worker, refreshers, force=self._reload(worker))
            if time.monotonic() >= trim_at:  # or the allocator keeps the most that any batch ever took
                pyarrow.system_memory_pool().release_unused()
                trim_at = time.monotonic() + _SECONDS_BETWEEN_TRIMS

    def _publish(self, worker: Worker, refreshers: dict[str, Refresher], force: bool) -> None:
        now, views = self._clock(), worker.views()
        fresh = [refreshers[name].refresh(view, now, force=force) for name, view in views.items()]
        if any(fresh):
            caught_up = not any(refresher.behind for refresher in refreshers.values())
            health = replace(worker.health(), caught_up=caught_up, reload_failed=self._reload_failed)
            snapshot = Snapshot([refresher.snapshot for refresher in refreshers.values()], health)
            self.server.publish(snapshot)
            self.server.ready = all(views[name].is_disputed or not refreshers[name].behind for name in views)
            for listener in self.listeners:
                listener(snapshot)

    def _reload(self, worker: Worker) -> bool:
        load, self._load_again = self._load_again, None
        if load is None:
            return False
        try:
            wanted = load()
        except UsageError as error:
            log.error("Keeping the old settings: %s", error)
            self._reload_failed = True
            return True
        monitors = {
            name: _reloaded(monitor, wanted.monitors.get(name, monitor))
            for name, monitor in self.settings.monitors.items()
        }
        self.settings, self._reload_failed = self.settings.model_copy(update={"monitors": monitors}), False
        worker.reload(self.settings)
        log.info("Reloaded objectives and costs")
        if self.settings != wanted:
            log.warning("The file has other changes too, which take effect at the next start")
        return True


def _reloaded(monitor: Monitor, wanted: Monitor) -> Monitor:
    changes = {key: getattr(wanted, key) for key in _RELOADABLE}
    if wanted.cost.uses_amount != monitor.cost.uses_amount:  # which decides what the decoders reject
        del changes["cost"]
    return monitor.model_copy(update=changes)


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
